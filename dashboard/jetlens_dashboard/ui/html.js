// A frame may arrive at any moment, and must not disturb what a hand is doing. All blocks share this module.
const MAX_FILE_BYTES = 8e6
const REST_MS = 120
const CONTROLS = "button, input:not([type=range]), label"

let held = null // while a control is pressed, the redraws that wait for its release
let typing = null // the field whose text has not been sent yet
let clicked = {}

function redraw(show) {
  if (held) held.add(show)
  else show()
}

// The click follows the release in the same task, so it still finds its button in place.
function release() {
  const shows = held ?? []
  held = null
  setTimeout(() => shows.forEach(redraw))
}
for (const type of ["pointerup", "pointercancel", "contextmenu"]) addEventListener(type, release, true)
addEventListener("blur", release)

// Change only what differs, so that the focus, a caret, an open list and a scroll position all survive.
function patch(node, wanted) {
  const present = [...node.childNodes]
  const children = [...wanted.childNodes]
  children.forEach((child, place) => {
    const old = present[place]
    if (!old) return node.append(child)
    if (old.isEqualNode(child)) return
    if (!child.tagName || identity(old) !== identity(child)) return old.replaceWith(child)
    for (const { name } of [...old.attributes]) if (!child.hasAttribute(name) && name !== "open") old.removeAttribute(name)
    for (const { name, value } of child.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value)
    patch(old, child)
  })
  present.slice(children.length).forEach((old) => old.remove())
}

const identity = ({ nodeName, dataset }) => `${nodeName} ${dataset?.action} ${dataset?.key}`

function showStoredValues(el) {
  for (const field of el.querySelectorAll("input:not([type=file])")) {
    if (field !== typing && field.value !== field.defaultValue) field.value = field.defaultValue
  }
  for (const list of el.querySelectorAll("select")) {
    const chosen = list.querySelector("[selected]") ?? list.options[0]
    if (chosen && !chosen.selected) chosen.selected = true
  }
}

// A plot reports each move of the mouse. The block that has its name sends only where the mouse rests.
const hovering = new Map()
const hover = { model: null, timer: null, shown: false, pressed: false }
function leave() {
  clearTimeout(hover.timer)
  if (hover.shown) hover.model.send_msg({ action: "hover", value: "" })
  hover.shown = false
}
function rest(plot, value) {
  clearTimeout(hover.timer)
  if (hover.pressed || !(hover.model = hovering.get(plot))) return
  hover.timer = setTimeout(() => {
    hover.shown = value !== ""
    hover.model.send_msg({ action: "hover", value })
  }, REST_MS)
}
window.jetlensHover ??= rest
addEventListener("pointerdown", () => ((hover.pressed = true), leave()), true)
for (const type of ["pointerup", "pointercancel"]) addEventListener(type, () => (hover.pressed = false), true)
addEventListener("wheel", leave, { capture: true, passive: true })

export function render({ model, el }) {
  const send = (control, value) => {
    const part = control.closest("[data-part]")?.dataset.part ?? null
    model.send_msg({ action: control.dataset.action, value, part })
  }
  if (model.plot) hovering.set(model.plot, model)
  const show = () => {
    const focused = el.getRootNode().activeElement
    const { action, value } = focused?.dataset ?? {}
    const part = focused?.closest("[data-part]")
    patch(el, Object.assign(document.createElement("template"), { innerHTML: model.markup }).content)
    showStoredValues(el)
    if (!action || focused.isConnected) return
    const same = ({ dataset }) => dataset.action === action && dataset.value === value
    Array.from((part ?? el).querySelectorAll("[data-action]")).find(same)?.focus({ preventScroll: true })
  }
  el.addEventListener("pointerdown", ({ target, button }) => {
    if (button === 0 && target.closest(CONTROLS) && !target.closest("select")) held ??= new Set()
  })
  el.addEventListener("click", ({ target, detail }) => {
    const button = target.closest("button[data-action]")
    // The first half of a double click may bring another button under the mouse.
    if (!button || (detail > 1 && (button !== clicked.button || button.textContent !== clicked.text))) return
    clicked = { button, text: button.textContent }
    send(button, button.dataset.value)
  })
  el.addEventListener("input", ({ target }) => {
    typing = target
    if (target.type === "range") send(target, target.value)
  })
  el.addEventListener("focusout", () => (typing = null))
  el.addEventListener("change", async ({ target }) => {
    typing = null
    if (target.type === "range") return
    const value = target.files ? await target.files[0]?.slice(0, MAX_FILE_BYTES).text() : target.value
    if (target.files) target.value = ""
    if (value !== undefined) send(target, value)
    // A value that is refused changes no markup, and must not stay on show.
    addEventListener("jetlens-frame", () => redraw(show), { once: true })
  })
  model.on("markup", () => redraw(show))
  show()
}
