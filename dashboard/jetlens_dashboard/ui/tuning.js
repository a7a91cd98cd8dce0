// Work that BokehJS does for pages in general, and that this one never needs. It is not loaded in a notebook,
// whose other plots might. If a release of Bokeh renames any of this, the page is only slower.
try {
  const plot = Bokeh.require("models/plots/plot_canvas").PlotView.prototype

  // Each stroke and label would ask the browser whether a CSS variable overrides its colour, font and width.
  Bokeh.require("core/visuals/visual").VisualProperties.prototype._get_css_value = () => ""
  Object.defineProperty(plot, "base_font_size", { value: 13 })

  // Each paint writes every axis's style sheet again, and the browser restyles the page though none differs.
  const sheet = Bokeh.require("core/dom").InlineStyleSheet.prototype
  const { _update } = sheet
  sheet._update = function (css) {
    if (css !== this.el.textContent) _update.call(this, css)
  }

  // CSS alone gives every part of this page its size. But whenever one part was resized, or a tick's label
  // grew, Bokeh would measure the axes of all the plots again.
  const part = Bokeh.require("models/layouts/layout_dom").LayoutDOMView.prototype
  const { _after_resize, after_resize, compute_layout, invalidate_layout } = part
  part._after_resize = function () {
    if (this.is_layout_root) _after_resize.call(this)
  }
  plot.after_resize = function () {
    after_resize.call(this)
    const laid = this.layout?.bbox
    if (laid && (laid.width !== this.bbox.width || laid.height !== this.bbox.height)) this.compute_layout()
  }
  plot.compute_layout = function () {
    if (!this.layout) return compute_layout.call(this)
    this.measure_layout()
    this.update_bbox()
    this._compute_layout()
    this.after_layout()
  }
  plot.invalidate_layout = function () {
    if (!this.layout) return invalidate_layout.call(this)
    this.update_layout()
    this.compute_layout()
  }
} catch (error) {
  console.warn(error)
}
