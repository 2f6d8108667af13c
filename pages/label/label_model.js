// The panel that says how good the drafting model is, and the training of the final one.
import {
  byId,
  capitalised,
  counted,
  element,
  fill,
  marked,
  notifyOf,
  number,
  onlyIfChanged,
  svgElement,
} from "./label_dom.js";
import { on } from "./label_events.js";
import { flush, outbox } from "./label_saving.js";
import { changeState, server } from "./label_server.js";

const CHART = { width: 224, height: 84, left: 24, right: 218, top: 7, bottom: 68 };

function chart(curve) {
  const { width, height, left, right, top, bottom } = CHART;
  const [first, last] = [curve[0], curve.at(-1)];
  const ceiling = Math.min(1, Math.ceil(10 * Math.max(...curve.map(({ ap }) => ap)) + 0.2) / 10);
  const x = ({ pictures }) =>
    left + ((right - left) * (pictures - first.pictures)) / (last.pictures - first.pictures || 1);
  const y = ({ ap }) => bottom - ((bottom - top) * ap) / ceiling;
  const line = curve.map((point) => `${x(point)},${y(point)}`).join(" ");
  const text = (words, x, y, anchor) => svgElement("text", { x, y, "text-anchor": anchor }, words);
  const dot = (point) =>
    svgElement(
      "circle",
      { cx: x(point), cy: y(point), r: point === last ? 3.5 : curve.length > 20 ? 0 : 2 },
      svgElement("title", {}, `AP ${point.ap.toFixed(2)} from ${counted(point.pictures, "picture")}`),
    );
  return svgElement(
    "svg",
    {
      class: "chart",
      viewBox: `0 0 ${width} ${height}`,
      role: "img",
      "aria-label": "AP against the number of pictures",
    },
    svgElement("path", { class: "grid", d: `M${left} ${top}H${right}M${left} ${bottom}H${right}` }),
    svgElement("polygon", { points: `${left},${bottom} ${line} ${x(last)},${bottom}` }),
    svgElement("polyline", { points: line }),
    curve.map(dot),
    text(ceiling.toFixed(1), left - 6, top + 3, "end"),
    text("0", left - 6, bottom + 3, "end"),
    text(number(first.pictures), left, height - 3, "start"),
    text("AP, by pictures", (left + right) / 2, height - 3, "middle"),
    text(number(last.pictures), right, height - 3, "end"),
  );
}

function score(value, name, title) {
  return element("div", { title }, element("b", {}, value.toFixed(2)), name);
}

const sentence = (text, className = "") => text && element("p", { className }, marked(capitalised(text)));

const showModel = onlyIfChanged((model) => {
  const { state, message, ap, ap50, judged_on, advice } = model;
  const curve = (model.curve ?? []).filter((point) => typeof point.ap === "number");
  const isJudged = typeof ap === "number" && typeof ap50 === "number";
  Object.assign(byId("model-state"), { className: `state ${state}`, textContent: capitalised(state) });
  fill(
    byId("model"),
    isJudged &&
      element(
        "div",
        { className: "scores" },
        score(ap50, "AP50", "How well it finds objects, from 0 to 1"),
        score(ap, "AP", "How well it finds objects and fits their edges, from 0 to 1"),
        element(
          "div",
          { title: "Validation pictures, which it never learns from" },
          element("b", {}, number(judged_on)),
          "held out",
        ),
      ),
    curve.length > 1 && chart(curve),
    sentence(advice),
    sentence(message, state === "failed" ? "problem" : "soft"),
  );
});

const showFinal = onlyIfChanged(({ state, command, fraction, message }, hasLabels) => {
  const percent = `${Math.floor(100 * (fraction ?? 0))}%`;
  const labels = { training: `Final model: ${percent}`, done: "Final model: done", failed: "Final model: failed" };
  Object.assign(byId("train"), {
    textContent: labels[state] ?? "Train the final model",
    disabled: state === "none" && !hasLabels,
  });
  byId("train").title = byId("train").disabled ? "Confirm some pictures first" : "";
  byId("train").style.setProperty("--done", state === "training" ? percent : "0%");
  const titles = {
    training: "The final model is training",
    done: "The final model is ready",
    failed: "The final model failed",
  };
  byId("final-title").textContent = titles[state] ?? "The final model";
  Object.assign(byId("final-progress"), { value: fraction ?? 0, hidden: state !== "training" });
  fill(byId("final-message"), sentence(message, state === "failed" ? "problem" : ""));

  if (byId("final-command").textContent !== command) byId("final-command").textContent = command;
  byId("train-again").hidden = state === "training";
});

async function train() {
  try {
    if (!(await flush())) throw outbox.trouble;
    await changeState("POST", "train", {});
    byId("final").showModal();
  } catch (error) {
    byId("final").close();
    notifyOf(error);
  }
}

async function copyCommand() {
  getSelection().selectAllChildren(byId("final-command"));
  // Where the browser refuses, the command stays selected for the keyboard.
  const isCopied = await navigator.clipboard?.writeText(server.state.final.command).then(
    () => true,
    () => false,
  );
  if (!isCopied) return;
  byId("copy").textContent = "Copied";
  setTimeout(() => fill(byId("copy"), "Copy"), 2000);
}

export function startModel() {
  on("state", () => {
    showModel(server.state.model);
    showFinal(server.state.final, server.state.counts.confirmed > 0);
  });
  byId("train").addEventListener("click", () =>
    server.state.final.state === "none" ? train() : byId("final").showModal(),
  );
  byId("train-again").addEventListener("click", train);
  byId("copy").addEventListener("click", copyCommand);
}
