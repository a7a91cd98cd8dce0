const PATIENCE_MS = 4000
const GREETINGS = 5
const WAITING = "Waiting for the kernel…"
const SILENT = "The kernel does not answer, so this explorer may be out of date. Wait if it is busy, or else run this cell again."
const GONE = "The kernel was restarted, so this explorer and its selection are gone. Run this cell again."
const VEIL = "position:absolute;inset:0;z-index:3000;padding:20vh 20% 0;text-align:center;font:16px sans-serif;color:#222;background:#fffe"

// JupyterLab cannot see a field inside a shadow root. It would take the keys for its shortcuts, and it cancels
// what Enter does. Leaving the field reports the change instead.
function keepKeys(page) {
  page.dataset.lmSuppressShortcuts = ""
  page.addEventListener("keydown", (event) => {
    const [field] = event.composedPath()
    if (event.key !== "Enter" || event.isComposing || field.tagName !== "INPUT" || field.type === "file") return
    field.blur()
    field.focus()
  })
}

export function render({ model, view }) {
  const { el: page, shadow_el: inside, model: root } = view.root
  if (page.jetlensCopy) return
  const copy = (page.jetlensCopy = String(Math.random()))
  const veil = Object.assign(document.createElement("div"), { style: VEIL, role: "alert", textContent: WAITING })
  page.style.position = "relative"
  keepKeys(page)

  let questions = 0
  let patience = null
  let isAnswered = false
  let isGone = false
  const cover = (text) => {
    veil.textContent = text
    inside.append(veil)
  }
  const ask = () => {
    if (isGone) return
    patience ??= setTimeout(() => isGone || cover(SILENT), PATIENCE_MS)
    model.asked = `${copy} ${++questions}`
  }
  model.on("msg:custom", (answer) => {
    if (answer.copy !== copy) return
    clearTimeout(patience)
    patience = null
    isAnswered = true
    veil.remove()
  })
  page.addEventListener("pointerenter", ask)

  // A reloaded tab draws its outputs before it has its kernel, and loses what it sends meanwhile.
  const greet = (left) => {
    if (isAnswered || !left) return
    ask()
    setTimeout(() => greet(left - 1), PATIENCE_MS / 2)
  }
  cover(WAITING)
  greet(GREETINGS)

  // JupyterLab's extension forgets an output's kernel when that restarts. Looking there sends nothing.
  const hasKernel = () => Boolean(window.PyViz?.kernels?.[root.id])
  if (!hasKernel()) return
  const watching = setInterval(() => {
    if (hasKernel()) return
    clearInterval(watching)
    isGone = true
    cover(GONE)
  }, 500)
}
