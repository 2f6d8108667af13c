// A line chart. The data is a Chart of src/lanner/report/page.h.
widget("chart", (root, chart) => {
  // Plotly's labels take some tags.
  const entities = { "&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&#34;" };
  const escaped = (text) => text.replace(/[&<>"]/g, (letter) => entities[letter]);

  const traces = chart.series.map(({ name, x, y, dashed }) => ({
    name: escaped(name),
    x,
    y,
    mode: x.length < 30 && !dashed ? "lines+markers" : "lines",
    line: { width: 1.6, dash: dashed ? "dot" : "solid" },
  }));
  const layout = {
    title: { text: escaped(chart.title), x: 0.02, font: { size: 15 } },
    margin: { l: 56, r: 10, t: 40, b: 44 },
    showlegend: true,
    xaxis: { title: { text: escaped(chart.x_label) }, rangemode: "tozero" },
    yaxis: { rangemode: "tozero", exponentformat: "none" },
  };
  if (chart.up_to_one) layout.yaxis.range = [0, 1.02];
  Plotly.newPlot(root, traces, layout, { displayModeBar: false, responsive: true });
});
