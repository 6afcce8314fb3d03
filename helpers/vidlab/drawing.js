// Lays a live chart over its picture when the pointer first enters it. `echarts` is defined before this.

function enliven(event) {
  const holder = event.target.closest?.(".vidlab-chart");
  const data = holder?.querySelector('script[type="application/json"]');
  if (!data || holder.querySelector("canvas")) return;
  const picture = holder.querySelector("img");
  const live = holder.appendChild(document.createElement("div"));
  const [width, height] = ["width", "height"].map((side) => Number(picture.getAttribute(side)));
  const option = JSON.parse(data.textContent);
  // Never HTML, so that labels stay text.
  const tooltip = { ...[option.tooltip].flat()[0], renderMode: "richText" };
  echarts.init(live, null, { width, height }).setOption({ ...option, tooltip, animation: false });
  picture.style.display = "none";
}

export default {
  initialize() {
    if (!globalThis.vidlabCharts) document.addEventListener("pointerover", (globalThis.vidlabCharts = enliven));
  },
};
