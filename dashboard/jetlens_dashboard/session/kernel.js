// A notebook shows the output that it saved, even after its tab is reloaded or its kernel restarted.
const PATIENCE_MS = 5000
const SILENT = "The kernel does not answer, so this explorer is out of date. Wait if it is busy, or else run this cell again."

export function render({ model, el, view }) {
  const style = "position:absolute;inset:0 0 auto;z-index:3000;padding:12px;text-align:center;background:#b3261e;color:#fff"
  const banner = Object.assign(document.createElement("div"), { textContent: SILENT, style, role: "alert", hidden: true })
  el.append(banner)
  let timer = null
  const ask = (question) => {
    timer ??= setTimeout(() => (banner.hidden = false), PATIENCE_MS)
    model.send_msg(question)
  }
  model.on("msg:custom", () => {
    clearTimeout(timer)
    timer = null
    banner.hidden = true
  })
  // JupyterLab would take Enter, and letters too, for its own shortcuts.
  view.root.el.dataset.lmSuppressShortcuts = ""
  view.root.el.addEventListener("pointerup", () => ask("there?"), true)
  if (!view.isGreeted) ask("shown")
  view.isGreeted = true
}
