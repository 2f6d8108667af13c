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
    line: { width: 1.8, dash: dashed ? "dot" : "solid" },
  }));

  function draw() {
    if (root.closest("details:not([open])")) return;
    const style = getComputedStyle(root);
    const [muted, rule] = ["--muted", "--rule"].map((name) => style.getPropertyValue(name));
    const axis = { rangemode: "tozero", gridcolor: rule, zerolinecolor: muted };
    const layout = {
      title: { text: escaped(chart.title), x: 0, font: { size: 14, color: style.color } },
      font: { family: style.fontFamily, color: muted },
      paper_bgcolor: "rgba(0,0,0,0)",
      plot_bgcolor: "rgba(0,0,0,0)",
      colorway: ["#3b82f6", "#f97316", "#16a34a", "#e11d48", "#a855f7", "#0ea5a4", "#ca8a04", "#ec4899", "#8892a0"],
      margin: { l: 48, r: 10, t: 36, b: 40 },
      showlegend: true,
      xaxis: { ...axis, title: { text: escaped(chart.x_label) } },
      yaxis: { ...axis, exponentformat: "none", range: chart.up_to_one ? [0, 1.02] : undefined },
    };
    Plotly.react(root, traces, layout, { displayModeBar: false, responsive: true });
  }

  // Later, so that the pictures above it come first.
  setTimeout(draw);
  root.closest("details")?.addEventListener("toggle", draw);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
});
