const pieces = []

const requests = {
  // A name comes with the last piece of a file.
  download({ name, piece }, model) {
    pieces.push(Uint8Array.from(atob(piece), (character) => character.charCodeAt(0)))
    model.send_msg({ do: "more" })
    if (!name) return
    const href = URL.createObjectURL(new Blob(pieces.splice(0)))
    Object.assign(document.createElement("a"), { href, download: name }).click()
    setTimeout(() => URL.revokeObjectURL(href), 60000)
  },
  // The text is also shown, for browsers that keep the clipboard from the page.
  copy: ({ text }) => navigator.clipboard?.writeText(text).catch(() => {}),
  go: ({ query }) => (location.search = query),
}

// A pause before a drag counts as a long press, and then no lasso is drawn. Bokeh has no setting for that, and
// reads this limit at the press. It is put back at once, for the sake of a notebook's other plots.
function allowPauses(page) {
  const { UIGestures } = window.Bokeh.require("core/ui_gestures")
  const usual = UIGestures.press_threshold
  const allow = () => {
    UIGestures.press_threshold = 60000
    setTimeout(() => (UIGestures.press_threshold = usual))
  }
  page.addEventListener("pointerdown", allow, true)
}

// A new plot is listed among its parent's children a moment before it has a layout. If another plot has the page
// laid out just then, Bokeh throws. The parent lays it out again anyway, once the new plot is ready.
function skipUnreadyPlots() {
  const { prototype } = window.Bokeh.require("models/plots/plot_canvas").PlotView
  for (const step of ["measure_layout", "after_layout"]) {
    if (Object.hasOwn(prototype, step)) continue
    const usual = prototype[step]
    prototype[step] = function () {
      if (this.layout) usual.call(this)
    }
  }
}

export function render({ model, view }) {
  skipUnreadyPlots()
  allowPauses(view.root.el)
  model.on("msg:custom", (request) => requests[request.do](request, model))

  // Bokeh paints in the next animation frame, so a task queued from that frame runs after the paint.
  const confirm = () => {
    requestAnimationFrame(() =>
      setTimeout(() => {
        // Only by now have the other changes of the frame's message been applied.
        const { frame, busy, reload } = model
        if (reload) return location.reload()
        Object.assign(document.documentElement.dataset, { jetlensFrame: frame, jetlensBusy: busy })
        document.getElementById("loading")?.remove()
        dispatchEvent(new Event("jetlens-frame"))
        model.send_msg({ do: "painted" })
      }),
    )
  }
  model.on("frame", confirm)
  window.showLoading?.(3, "Drawing")
  // Panel runs this function some time after the page is there, and again if it draws the page anew. A frame
  // that came meanwhile would never be confirmed, and the server would send no other.
  if (model.frame > 1) confirm()

  // In a notebook the address bar and the shortcuts are the notebook's own.
  if (!model.query) return

  model.document.on_event("connection_lost", () => {
    const textContent = "The connection to the server is lost. Reload this page: its address holds your view."
    const style = "position:fixed;inset:0 0 auto;z-index:3000;padding:12px;text-align:center;background:#b3261e;color:#fff"
    document.body.append(Object.assign(document.createElement("div"), { textContent, style, role: "alert" }))
  })

  let pending
  let { step } = model
  const showAddress = () => {
    const isNew = step !== model.step && location.search !== `?${model.query}`
    history[isNew ? "pushState" : "replaceState"](null, "", `?${model.query}`)
    step = model.step
  }
  model.on("query", () => {
    clearTimeout(pending) // browsers limit how often the address may change
    pending = setTimeout(showAddress, 150)
  })
  showAddress()
  addEventListener("popstate", () => {
    clearTimeout(pending)
    step = model.step
    model.send_msg({ do: "visit", link: new URLSearchParams(location.search).get("view") ?? "" })
  })

  document.addEventListener("keydown", (event) => {
    const typing = event.composedPath()[0].matches?.("input:not([type=range], [type=checkbox]), textarea")
    const key = event.key?.toLowerCase()
    if (typing || !(event.ctrlKey || event.metaKey) || (key !== "z" && key !== "y")) return
    event.preventDefault()
    model.send_msg({ do: key === "y" || event.shiftKey ? "redo" : "undo" })
  })
}
