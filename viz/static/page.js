// One tab's side of _tab.py. Gradio runs this with `element`, `server` and `upload` in scope.
const root = element.querySelector("[data-tab]");
const notice = root.querySelector(".notice");
const randomId = () => Array.from(crypto.getRandomValues(new Uint8Array(16)), (b) => b.toString(16).padStart(2, "0")).join("");
const visitor = (sessionStorage.polycaption ??= randomId());
const tab = root.dataset.tab;
const showTab = (name) => document.querySelector(`button[role=tab][data-tab-id="${CSS.escape(name)}"]`)?.click();
const isShown = () => root.offsetParent !== null && !document.hidden;
let have = {}, queue = [], sending = false, opened = false, timer;

function tell(message) {
  notice.hidden = !message;
  notice.firstElementChild.textContent = message ?? "";
}

function setQuery(values) {
  const address = new URL(location.href);
  for (const [name, value] of Object.entries(values)) {
    if (value === null) address.searchParams.delete(name);
    else address.searchParams.set(name, value);
  }
  if (address.href !== location.href) history.replaceState(null, "", address);
}

// Requests go one at a time. Of those with one `topic`, such as a slider's, only the latest waits.
function send(action, value, topic) {
  queue = queue.filter((request) => request.action !== "poll" && (!topic || request.topic !== topic));
  if (action !== "poll" || !queue.length) queue.push({ action, value, topic });
  root.setAttribute("aria-busy", "true");
  pump();
}

async function pump() {
  if (sending || !queue.length) return;
  sending = true;
  clearTimeout(timer);
  const { action, value } = queue.shift();
  const query = Object.fromEntries(new URLSearchParams(location.search));
  const answer = await server.act({ visitor, tab, action, value, query, have }).catch(() => null);
  sending = false;
  if (answer?.digests) show(answer, action);
  else tell(answer?.notice ?? "The app does not answer. Is it still running?");
  const again = answer ? answer.again : 3;
  root.setAttribute("aria-busy", queue.length > 0 || again != null);
  if (queue.length) pump();
  else if (again != null) timer = setTimeout(() => isShown() && send("poll"), 1000 * again);
}

function show(answer, action) {
  have = answer.digests;
  for (const [name, html] of Object.entries(answer.panels)) {
    const fresh = document.createElement("template");
    fresh.innerHTML = html;
    morph(root.querySelector(`[data-panel=${name}]`), fresh.content);
  }
  if (!queue.length && action !== "poll") root.querySelectorAll("[data-panel] :is(input, select)").forEach(restore);
  if (answer.notice || action !== "poll") tell(answer.notice);
  setQuery(answer.query);
  if (answer.tab) showTab(answer.tab);
  if (answer.download) {
    const content = Uint8Array.from(atob(answer.download.content), (letter) => letter.charCodeAt(0));
    const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(new Blob([content])), download: answer.download.name });
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60000);
  }
}

// Change what differs and keep the rest, so that focus, scrolling and a slider in the hand all survive.
function morph(parent, fresh) {
  const nodes = [...fresh.childNodes];
  nodes.forEach((node, place) => {
    const old = parent.childNodes[place];
    if (!old) parent.append(node);
    else if (old.nodeName !== node.nodeName || old.dataset?.key !== node.dataset?.key) old.replaceWith(node);
    else if (node.nodeType !== Node.ELEMENT_NODE) old.nodeValue = node.nodeValue;
    else {
      for (const { name } of [...old.attributes]) if (!node.hasAttribute(name)) old.removeAttribute(name);
      for (const { name, value } of node.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
      morph(old, node);
      if (old.type === "range" && !queue.length) restore(old);
    }
  });
  while (parent.childNodes.length > nodes.length) parent.lastChild.remove();
}

// A control shows what the server holds, which is not what was asked for if that was refused.
function restore(control) {
  if (control.type === "checkbox") control.checked = control.defaultChecked;
  else if (control.options) for (const option of control.options) option.selected = option.defaultSelected;
  else if (!control.matches(":active")) control.value = control.defaultValue;
}

async function sendFiles(action, files) {
  const most = Number(root.dataset.mostBytes), large = files.find((file) => file.size > most);
  if (large) return tell(`${large.name}: is larger than ${most / 1e6} MB, the limit for one upload`);
  if (files.length > root.dataset.mostFiles) return tell(`choose at most ${root.dataset.mostFiles} files`);
  const uploads = [];
  root.setAttribute("aria-busy", "true");
  for (const file of files) {
    if (files.length > 1) tell(`Uploading ${uploads.length + 1} of ${files.length}`);
    // Gradio stores by content and name, so without a name of its own a file could be another visitor's too.
    const stored = await upload(new File([file], randomId())).catch(() => null);
    if (!stored) return root.setAttribute("aria-busy", "false"), tell(`${file.name}: could not be uploaded`);
    uploads.push({ path: stored.path, name: file.webkitRelativePath || file.name });
  }
  if (uploads.length) send(action, uploads);
}

const picker = Object.assign(document.createElement("input"), { type: "file", multiple: true, hidden: true });
root.append(picker);
picker.addEventListener("change", () => {
  sendFiles(picker.dataset.for, [...picker.files]);
  picker.value = "";
});
root.addEventListener("dragover", (event) => event.preventDefault());
root.addEventListener("drop", (event) => {
  event.preventDefault();
  sendFiles("photos", [...event.dataTransfer.files]);
});

const share = (value) => Math.round(1000 * Math.min(1, Math.max(0, value))) / 1000;

root.addEventListener("click", (event) => {
  const target = event.target.closest("[data-action]:not(form, input), [data-upload], [data-copy], [data-point], .notice button");
  if (!target || target.getAttribute("aria-disabled")) return;
  const data = target.dataset;
  if (data.action) send(data.action, data.value && JSON.parse(data.value));
  else if (data.upload) {
    Object.assign(picker, { webkitdirectory: "folder" in data }).dataset.for = data.upload;
    picker.click();
  } else if ("copy" in data) {
    const copying = navigator.clipboard?.writeText(data.copy) ?? Promise.reject();
    copying.then(() => tell("Copied."), () => prompt("Copy the caption:", data.copy));
  } else if ("point" in data) {
    const box = target.querySelector("img").getBoundingClientRect();
    send("point", [share((event.clientX - box.left) / box.width), share((event.clientY - box.top) / box.height)], "point");
  } else tell(null);
});

root.addEventListener("keydown", (event) => {
  if (!event.target.matches("[data-point]")) return;
  const { style } = event.target.querySelector(".cross");
  const [x, y] = [style.left, style.top].map((place) => parseFloat(place) / 100);
  const move = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
  if (move) Object.assign(style, { left: `${100 * share(x + move[0] / 25)}%`, top: `${100 * share(y + move[1] / 25)}%` });
  else if (event.key === "Enter" || event.key === " ") send("point", [share(x), share(y)], "point");
  else return;
  event.preventDefault();
});

function change({ target, type }) {
  const { set, action } = target.dataset;
  if ((target.type === "range") !== (type === "input")) return;
  if (action) send(action, Number(target.value), action);
  else if (set) {
    const ticked = () => [...root.querySelectorAll(`[data-set=${set}]:checked`)].map((box) => box.value);
    send("set", { [set]: target.type !== "checkbox" ? target.value : "flag" in target.dataset ? target.checked : ticked() }, set);
  }
}
root.addEventListener("input", change);
root.addEventListener("change", change);
root.addEventListener("submit", (event) => {
  event.preventDefault();
  send(event.target.dataset.action, event.target.elements.text.value);
});

// A tab asks for nothing until it is looked at.
let wanted = new URLSearchParams(location.search).get("tab");
function wake() {
  if (!isShown()) return;
  const other = tab === "game" && /^(caption|results)$/.test(wanted) && wanted;
  wanted = null;
  if (other) return showTab(other);
  setQuery({ tab: tab === "game" ? null : tab });
  send(opened ? "poll" : "open");
  opened = true;
}
let wasShown = false;
new ResizeObserver(() => {
  if (wasShown !== (wasShown = root.offsetParent !== null)) wake();
}).observe(root);
document.addEventListener("visibilitychange", wake);
setInterval(() => opened && server.act({ visitor, tab, action: "ping" }).catch(() => null), 60000);
