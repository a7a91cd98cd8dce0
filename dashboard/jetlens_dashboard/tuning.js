// Adjustments to BokehJS. None of them may reach a notebook's other plots.
const { UIGestures } = window.Bokeh.require("core/ui_gestures")
const USUAL_PRESS_MS = UIGestures.press_threshold

// A pause before a drag counts as a long press, and then no lasso is drawn. Bokeh reads the limit at the press.
function allowPauses(page) {
  const allow = () => {
    UIGestures.press_threshold = 60000
    setTimeout(() => (UIGestures.press_threshold = USUAL_PRESS_MS))
  }
  page.addEventListener("pointerdown", allow, true)
}

// These are for speed. They change Bokeh's classes, so they apply only on the dashboard's own page.
function tuneBokeh({ require }) {
  // Each colour and font is first looked for in the CSS, which has none, at every use.
  require("core/visuals/visual").VisualProperties.prototype._get_css_value = () => ""

  // When one element or axis changes size, every plot on the page is measured again. Here CSS sizes
  // them all and each plot observes its own size, so a plot needs to lay out only itself.
  const { LayoutDOMView } = require("models/layouts/layout_dom")
  const { PlotView } = require("models/plots/plot_canvas")
  const { _after_resize, after_resize } = LayoutDOMView.prototype
  LayoutDOMView.prototype._after_resize = function () {
    if (!this.root._layout_computed) _after_resize.call(this)
  }
  PlotView.prototype.after_resize = function () {
    if (!this.layout) return // its first layout is still to come, and will see this size
    this.compute_layout()
    after_resize.call(this)
  }
  PlotView.prototype.compute_layout = function () {
    if (!this.layout) return LayoutDOMView.prototype.compute_layout.call(this)
    this.measure_layout()
    this.update_bbox()
    this._compute_layout()
    this.after_layout()
    this._layout_computed = true
  }
}

if (document.documentElement.dataset.themeManaged === "true") {
  try {
    tuneBokeh(window.Bokeh)
  } catch (error) {
    console.error("jetlens will be slower with this version of Bokeh.", error)
  }
}
