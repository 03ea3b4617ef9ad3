// The dialog of an action. It commits only the order whose dry run it shows, and only if that has the same effect then.
//
// An action has a `label`, a `subject`, a `purpose`, and a `form`, which gives `fields` and `order`. That reads the body
// of a request from the fields, or nothing while one is still to be filled in. The action or its form may have a `query`.
// `instead` gives other actions to offer if it is refused. One that is `harmless` takes Enter before its dry run has come.

import { post } from "./api.js";
import { fill, h, pause, succession } from "./dom.js";
import { effectOf } from "./effect.js";
import { SECOND } from "./format.js";
import { button, command, empty, notice, problem, section, showDialog, showSheet, waiting } from "./parts.js";
import { WAYS } from "./ways.js";

const TYPING_MILLIS = 250;
const PATIENCE = 10 * SECOND;
const MAY_HAVE_LANDED = "the commit may have landed: look at the history before you try again";

export const actionButton = (host, action, text = `${action.label}…`, kind = "small") =>
  button(text, () => showAction(host, action), { class: kind });

/** `host` has the `server`, and `done`, which is told of a commit. */
export function showAction(host, action) {
  const form = action.form();
  const open = new AbortController();
  const nextPreview = succession(open.signal);
  const ways = new Map();
  const outcome = h("div", { class: "stack outcome", "aria-live": "polite" });
  const confirm = h("button", { class: action.drastic ? "danger" : "primary", disabled: true }, action.label);
  const close = button("Cancel", () => dialog.close(), { autofocus: true });
  const [inputs, waysOn] = [form.fields, []].map((fields) =>
    h("fieldset", { class: "stack", oninput: () => preview(TYPING_MILLIS), onkeydown: enterEarly }, fields),
  );
  let previewed, isEager;

  function offer(request) {
    previewed = request;
    confirm.disabled = !request || host.server.read_only;
  }

  function enterEarly({ key }) {
    isEager = key === "Enter" && action.harmless && confirm.disabled;
  }

  function refuse(error, order) {
    for (const [mention, make] of WAYS) {
      const way = !ways.has(mention) && mention.test(error.hint ?? "") && make(order, action);
      if (!way) continue;
      ways.set(mention, way);
      waysOn.append(h("div", { class: "stack" }, way.element));
    }
    const switchTo = (other) => () => {
      dialog.close();
      showAction(host, other);
    };
    const again = button("Preview again", () => preview(0));
    const others = error.status === 409 ? (action.instead?.() ?? []) : [];
    const buttons = others.map((other) => button(`${other.label} instead…`, switchTo(other)));
    fill(outcome, problem(error, h("div", { class: "row" }, again, buttons)));
    return again;
  }

  async function preview(delay, remark) {
    const [signal, own] = [nextPreview(), form.order()];
    offer(null);
    fill(outcome, remark, own ? waiting("Making a dry run") : empty("Fill this in to see the dry run."));
    if (!own) return;
    const order = Object.assign({ ...own }, ...[...ways.values()].map((way) => way.read()));
    const query = form.query?.() ?? action.query ?? {};
    try {
      await pause(delay, signal);
      const report = await post("preview", query, order, signal);
      const same = section("The same as a command", command(report.command));
      fill(outcome, remark, section("Dry run", effectOf(order, report)), same);
      offer(report.changes && { query, order: { ...order, effect: report.effect } });
      if (isEager) commit();
    } catch (error) {
      if (signal.aborted) return;
      refuse(error, order);
    }
    isEager = false;
  }

  // The dialog can always be left. The request has no signal, since its answer matters even then.
  async function commit() {
    if (confirm.disabled) return;
    const { query, order } = previewed;
    offer(null);
    inputs.disabled = waysOn.disabled = true;
    fill(close, "Close").focus();
    outcome.append(waiting("Committing"));
    const slow = notice("warning", "The server has not answered yet. You can close this; the commit may still land.");
    const timer = setTimeout(() => outcome.append(slow), PATIENCE);
    const [report, error] = await post("commit", query, order).then(
      (answer) => [answer],
      (refusal) => [null, refusal],
    );
    clearTimeout(timer);
    inputs.disabled = waysOn.disabled = false;
    return report ? succeed(order, report) : fail(order, error);
  }

  function fail(order, error) {
    if (error.status === 401) return; // the page asks for the token
    if (error.status === 0) error.hint = MAY_HAVE_LANDED;
    if (!dialog.open) return showSheet(`${action.label} failed`, () => problem(error));
    fill(close, "Cancel");
    if (error.type !== "EffectChanged") return refuse(error, order).focus();
    const text = "What this would do has changed since the preview, so nothing was done. Here is the new dry run.";
    const advice = order.also_later === false && " If commits keep coming, tick the box above.";
    return preview(0, notice("warning", text, advice));
  }

  async function succeed(order, report) {
    const result = [
      notice("good", "Done."),
      effectOf(order, report),
      report.undo && section("To undo it", command(report.undo)),
    ];
    await host.done(report, order);
    if (!dialog.open) return showSheet(title, () => result);
    for (const element of [inputs, waysOn, confirm]) element.remove();
    fill(outcome, result);
    close.focus();
  }

  function onsubmit(event) {
    event.preventDefault();
    commit();
  }

  const title = `${action.label} · ${action.subject}`;
  const readOnly = host.server.read_only && h("span", { class: "muted" }, "This server is read-only. Use the command.");
  const dialog = showDialog(
    title,
    h(
      "p",
      { class: "muted" },
      action.snapshot && [h("span", { class: "id" }, action.snapshot.id), " · "],
      `${action.purpose}.`,
    ),
    h(
      "form",
      { class: "stack", onsubmit, novalidate: true },
      inputs,
      outcome,
      waysOn,
      h("footer", {}, readOnly, close, confirm),
    ),
  );
  dialog.addEventListener("close", () => {
    open.abort();
    if (document.activeElement === document.body) document.querySelector(".snapshots")?.focus();
  });
  preview(0);
}
