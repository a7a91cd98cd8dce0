export function render({ model, el }) {
  const show = () => {
    // Replacing the content would drop the keyboard focus, so give it back to the same control.
    const focused = el.getRootNode().activeElement?.dataset
    el.innerHTML = model.markup
    if (!focused?.action) return
    const same = ({ dataset }) => dataset.action === focused.action && dataset.value === focused.value
    Array.from(el.querySelectorAll("[data-action]")).find(same)?.focus({ preventScroll: true })
  }
  el.addEventListener("click", ({ target }) => {
    const pressed = target.closest("button[data-action]")
    if (pressed) model.send_msg({ action: pressed.dataset.action, value: pressed.dataset.value })
  })
  el.addEventListener("change", ({ target }) => {
    model.send_msg({ action: target.dataset.action, value: target.value })
  })
  model.on("markup", show)
  show()
}
