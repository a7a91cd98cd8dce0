const MAX_FILE_BYTES = 8e6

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
  el.addEventListener("change", async ({ target }) => {
    const value = target.files ? await target.files[0]?.slice(0, MAX_FILE_BYTES).text() : target.value
    // An accepted value redraws the field. A refused one must not stay on show.
    if (target.files) target.value = ""
    else if (target.tagName === "INPUT") setTimeout(() => (target.value = target.defaultValue), 500)
    if (value !== undefined) model.send_msg({ action: target.dataset.action, value })
  })
  model.on("markup", show)
  show()
}
