// Draws the figures that the charts package builds, with one selected view in each section.
const views = JSON.parse(document.getElementById("views").textContent);
const LABEL_GAP_PIXELS = 3;
const LABEL_OFFSET_PIXELS = 10; // From a point to its label.
const MAX_STEP_MARKER_PIXELS = 11; // Larger markers are highlights.
const axis = {
  automargin: true,
  gridcolor: "#e9ecf1",
  rangemode: "tozero",
  tickangle: 0,
  tickformat: ",~r",
  ticklabelstandoff: 5,
  title: { standoff: 8 },
  zerolinecolor: "#c9cfd8",
};
const template = {
  layout: {
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: "#4a5565" },
    margin: { l: 56, r: 14, t: 18, b: 44 },
    showlegend: false,
    hovermode: "closest",
    hoverlabel: { bgcolor: "white", font: { color: "#1c2430" } },
    xaxis: axis,
    yaxis: axis,
  },
};
const config = {
  responsive: true,
  displaylogo: false,
  showSendToCloud: false,
  modeBarButtons: [["toImage", "resetScale2d"]],
};

function appendElement(parent, tag, text = "") {
  const child = parent.appendChild(document.createElement(tag));
  child.textContent = text;
  return child;
}

function boxesOverlap(box, other) {
  return (
    box.left < other.right + LABEL_GAP_PIXELS &&
    other.left < box.right + LABEL_GAP_PIXELS &&
    box.top < other.bottom &&
    other.top < box.bottom
  );
}

// Moves a label that overlaps a later one, a step's marker or a tick to the opposite side of its
// point. If it also overlaps there, hides it. The result depends on the current size and zoom.
function layOutLabels(plot) {
  const isFrontier = plot.closest("[data-views=frontier]");
  const getBoxes = (selector) =>
    [...plot.querySelectorAll(selector)].map((element) => element.getBoundingClientRect());
  const occupiedBoxes = isFrontier
    ? [...getBoxes(".point").filter((box) => box.width <= MAX_STEP_MARKER_PIXELS), ...getBoxes(".xtick, .ytick")]
    : [];
  for (const label of [...plot.querySelectorAll(".textpoint text")].reverse()) {
    const hasOverlap = () => occupiedBoxes.some((box) => boxesOverlap(label.getBoundingClientRect(), box));
    label.style.translate = "";
    if (isFrontier && hasOverlap()) {
      const { width, height } = label.getBoundingClientRect();
      label.style.translate = `${-width - 2 * LABEL_OFFSET_PIXELS}px ${height + LABEL_OFFSET_PIXELS}px`;
    }
    const isHidden = hasOverlap();
    label.style.visibility = isHidden ? "hidden" : "";
    if (!isHidden) occupiedBoxes.push(label.getBoundingClientRect());
  }
}

function drawFigures(section, figures) {
  const [legend, charts] = section.querySelectorAll(".legend, .charts");
  charts.querySelectorAll(".js-plotly-plot").forEach((plot) => Plotly.purge(plot));
  charts.replaceChildren();
  legend.replaceChildren();
  const namedTraces = figures.flatMap((figure) => figure.data).filter((trace) => trace.name);
  const colorsByName = new Map(namedTraces.map((trace) => [trace.name, trace.line.color]));
  for (const [name, color] of colorsByName) {
    const entry = appendElement(legend, "span");
    appendElement(entry, "i").style.borderTop = `3px solid ${color}`;
    entry.append(name);
  }
  // Create all containers first, because a plot takes the size that its container has when drawn.
  const containers = figures.map((figure) => {
    const frame = appendElement(charts, "figure");
    appendElement(frame, "figcaption", figure.title);
    return appendElement(frame, "div");
  });
  figures.forEach(({ data, layout }, index) => {
    const plot = containers[index];
    Plotly.newPlot(plot, data, { ...layout, template }, config);
    layOutLabels(plot);
    plot.on("plotly_afterplot", () => layOutLabels(plot));
  });
}

for (const section of document.querySelectorAll("[data-views]")) {
  const sectionViews = views[section.dataset.views];
  const select = section.querySelector("select");
  sectionViews.forEach((view) => appendElement(select, "option", view.label));
  select.selectedIndex = Math.max(sectionViews.findIndex((view) => view.isDefault), 0);
  select.hidden = sectionViews.length < 2;
  select.onchange = () => drawFigures(section, sectionViews[select.selectedIndex].figures);
  select.onchange();
}

for (const checkbox of document.querySelectorAll(".legend input")) {
  checkbox.onchange = () => {
    const section = checkbox.closest("section").querySelector("[data-views]");
    const [{ figures }] = views[section.dataset.views];
    for (const trace of figures.flatMap((figure) => figure.data)) {
      if (trace.meta === Number(checkbox.value)) trace.visible = checkbox.checked;
    }
    drawFigures(section, figures);
  };
}
