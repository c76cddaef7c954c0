// Front end of ChartView: renders the Vega-Lite specification in the trait `spec`.

const RESIZE_DEBOUNCE_MS = 200;
// A smaller change, such as the width of a scroll bar, does not justify a new chart.
const WIDTH_TOLERANCE_PX = 20;
// The name and the field of the point selection in the participant charts of mpt_nb.plot.
const PARTICIPANT_SELECTION = "person";
const PARTICIPANT_FIELD = "participant_label";

/** Import the JavaScript module whose code is `source`, and return its default export. */
async function importDefaultExport(source) {
  const url = URL.createObjectURL(new Blob([source], { type: "text/javascript" }));
  try {
    return (await import(url)).default;
  } finally {
    URL.revokeObjectURL(url);
  }
}

export default () => {
  let vegaEmbedPromise; // shared by all views of the widget
  return {
    render({ model, el }) {
      let currentChart;
      let latestRenderId = 0;

      async function renderChart() {
        const renderId = ++latestRenderId;
        const spec = model.get("spec");
        // Rendering into a detached element and then swapping it in avoids a layout shift.
        const container = document.createElement("div");
        let newChart;
        if (spec && model.get("vega_bundle")) {
          try {
            vegaEmbedPromise ??= importDefaultExport(model.get("vega_bundle"));
            const vegaEmbed = await vegaEmbedPromise;
            newChart = await vegaEmbed(container, JSON.parse(spec));
            if (newChart.spec.params?.some(({ name }) => name === PARTICIPANT_SELECTION)) {
              newChart.view.addSignalListener(PARTICIPANT_SELECTION, (_, selection) => {
                model.set("person", selection[PARTICIPANT_FIELD]?.[0] ?? "");
                model.save_changes();
              });
            }
          } catch (error) {
            container.textContent = `The chart could not be drawn: ${error.message}`;
          }
        }
        // Discard the chart if a later call, or the removal of the view, has superseded this call.
        if (renderId !== latestRenderId) return newChart?.finalize();
        currentChart?.finalize();
        currentChart = newChart;
        el.replaceChildren(container);
      }

      function syncWidth() {
        // `clientWidth` is 0 while the chart is hidden.
        if (el.clientWidth && Math.abs(el.clientWidth - model.get("width")) > WIDTH_TOLERANCE_PX) {
          model.set("width", el.clientWidth);
          model.save_changes();
        }
      }

      let resizeTimer;
      const resizeObserver = new ResizeObserver(() => {
        clearTimeout(resizeTimer);
        resizeTimer = setTimeout(syncWidth, RESIZE_DEBOUNCE_MS);
      });
      resizeObserver.observe(el);
      model.on("change:spec", renderChart);
      model.on("change:vega_bundle", renderChart);
      renderChart();
      return () => {
        latestRenderId++;
        resizeObserver.disconnect();
        currentChart?.finalize();
      };
    },
  };
};
