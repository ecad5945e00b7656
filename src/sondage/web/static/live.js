// Follows the campaign, and sends the forms to the API.
"use strict";

const PAUSE = 1000; // milliseconds between looks
const sources = new WeakMap(); // each block's HTML as it came, before anything was typed or drawn
const unanswered = new Map(); // the id of each request that got no answer, for when it is resent
let seen = "";
let looking = Promise.resolve();

// Makes the children like the fresh ones, and leaves alone those that are. So typing, open
// sections and a figure's zoom all survive an update.
function reconcile(parent, fresh) {
  const spare = [...parent.children];
  const wanted = [...fresh.children].map((block) => {
    const group = block.dataset.group;
    const source = group === undefined ? block.outerHTML : `group ${group}`;
    const at = spare.findIndex((old) => sources.get(old) === source);
    const kept = at >= 0 ? spare.splice(at, 1)[0] : group === undefined ? block : block.cloneNode();
    sources.set(kept, source);
    if (group !== undefined) reconcile(kept, block);
    return kept;
  });
  for (const old of spare) {
    old.querySelectorAll(".js-plotly-plot").forEach((place) => Plotly.purge(place));
    old.remove();
  }
  wanted.forEach((block, i) => parent.children[i] === block || parent.insertBefore(block, parent.children[i] ?? null));
}

function update(selector, html) {
  const template = Object.assign(document.createElement("template"), { innerHTML: html });
  reconcile(document.querySelector(selector), template.content);
}

function announce(id, textContent, className) {
  Object.assign(document.getElementById(id), { textContent, className, hidden: false });
}

async function lookOnce(eager) {
  const response = await call(`/news?seen=${seen}&eager=${eager}`).catch(() => null);
  if (!response) return announce("pulse", "No answer from the service. Trying again.", "bad");
  if (response.status === 401) return announce("pulse", "It needs the right token.", "bad");
  if (!response.ok) return announce("pulse", await complaint(response), "bad");
  if (response.status === 200) {
    const contents = await response.json();
    update("main", contents.html);
    update("#desk", contents.desk);
    show(contents);
    document.title = `${document.querySelector(".name").textContent}: Sondage`;
    seen = contents.version;
  }
  announce("pulse", "Live", "good");
}

// One look at a time, so that an older answer never replaces a newer one.
function look(eager) {
  looking = looking.then(() => lookOnce(eager)).catch((error) => announce("pulse", String(error), "bad"));
  return looking;
}

async function follow() {
  if (!document.hidden) await look(false);
  setTimeout(follow, PAUSE);
}

function entries(form) {
  return [...form.querySelectorAll("[data-name]")];
}

function valuesOf(inputs) {
  return Object.fromEntries(inputs.map((input) => [input.dataset.name, input.value.trim() || null]));
}

function bodyFor(action, form) {
  const typed = valuesOf(entries(form).filter((input) => input.value.trim()));
  const run = form.dataset.run ?? form.elements.run?.value;
  const reason = form.elements.reason?.value ?? typed.note ?? "";
  if (action === "ask") return { context: typed };
  const isAmbiguous = ["rows", "request_id", "expected"].some((name) => name in typed);
  if (action === "tell") return isAmbiguous ? { rows: [{ ...typed, run }] } : { ...typed, run };
  if (action === "fail") return { run, reason, cause: form.elements.cause.value };
  if (action !== "fix") return { run, reason };
  return { run, reason, changes: valuesOf(entries(form).filter((input) => input.value !== input.dataset.was)) };
}

function fillMending(run) {
  const form = document.getElementById("mend");
  form.elements.run.value = run;
  for (const input of entries(form)) {
    input.value = view.table.find(({ name }) => name === input.dataset.name)?.cells[run - 1] ?? "";
    input.dataset.was = input.value;
  }
}

async function send(action, form) {
  const body = bodyFor(action, form);
  const request = action + JSON.stringify(body);
  const request_id = unanswered.get(request) ?? `page-${crypto.getRandomValues(new Uint32Array(3)).join("-")}`;
  unanswered.set(request, request_id);
  const response = await call(`/api/${action}`, JSON.stringify({ ...body, request_id })).catch(() => null);
  if (!response) return announce("said", "No answer came. It is safe to press the button again.", "bad");
  if (!response.ok) return announce("said", await complaint(response), "bad");
  const [{ run, status }] = [await response.json()].flat();
  unanswered.delete(request);
  announce("said", action === "ask" ? `Asked for run ${run}.` : `Run ${run} is now ${status}.`, "good");
  if (action !== "ask") form.reset();
  await look(true);
}

document.getElementById("desk").addEventListener("submit", async (event) => {
  event.preventDefault();
  const buttons = event.target.querySelectorAll("button");
  buttons.forEach((button) => (button.disabled = true));
  await send(event.submitter.value, event.target).finally(() => buttons.forEach((button) => (button.disabled = false)));
});

document.addEventListener("input", ({ target }) => target.matches("#mend [name=run]") && fillMending(target.value));

document.addEventListener("click", ({ target }) => {
  const row = target.closest("#runs tr[data-run]");
  if (!row || getSelection().toString()) return;
  fillMending(row.dataset.run);
  document.getElementById("mending").open = true;
  entries(document.getElementById("mend"))[0].focus();
});

announce("pulse", "Drawing…", "");
follow();
