// Starts the page. The parts hear of each other through label_events.js.
import { showSuspect } from "./label_actions.js";
import { startBars } from "./label_bars.js";
import { startBrowser } from "./label_browser.js";
import { welcome } from "./label_class_forms.js";
import { startClasses } from "./label_classes.js";
import { askWhoseToKeep } from "./label_conflict.js";
import { editor, update } from "./label_editor.js";
import { on } from "./label_events.js";
import { startKeys } from "./label_keys.js";
import { canOutline } from "./label_masks.js";
import { startModel } from "./label_model.js";
import { startObjects } from "./label_objects.js";
import { startOverview } from "./label_overview.js";
import { startPointer } from "./label_pointer.js";
import { startRoute } from "./label_route.js";
import { startSaving } from "./label_saving.js";
import { followState, server } from "./label_server.js";
import { startStage } from "./label_stage.js";
import { startView } from "./label_view.js";

function toolForTask() {
  const tools = { masks: canOutline() ? "mask" : "outline", keypoints: "points", oriented: "oriented" };
  return tools[server.state.task] ?? "box";
}

for (const closer of document.querySelectorAll("dialog .closes")) {
  closer.addEventListener("click", () => closer.closest("dialog").close());
}
startBars();
startClasses();
startModel();
startObjects();
await followState();

startStage();
startView();
startOverview();
startPointer();
startBrowser();
startKeys();
startSaving(askWhoseToKeep);
update({ tool: toolForTask() });
on("opened", () => editor.picture?.suspects?.length && showSuspect(editor.picture.suspects[0]));
if (!server.state.classes.length) welcome();
await startRoute();
