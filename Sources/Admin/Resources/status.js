// Draws the status page from /stats, /history, /alerts and /dead, and asks /top and /tap on request.

// The linter knows only the globals that browsers share with Deno, so the others are declared here.
const { document, Option, Text } = globalThis;

const $ = (id) => document.getElementById(id);
// Not document.baseURI: fetch refuses an address with a password in it.
const route = (path) => new URL(path, location.origin + location.pathname);

// Strings become text nodes, never markup, so a client's text cannot inject HTML.
function element(name, classes, ...children) {
  const node = document.createElement(name);
  node.className = classes;
  node.append(...children.filter(Boolean));
  return node;
}

function svgElement(name, attributes, text = "") {
  const node = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) node.setAttribute(key, value);
  node.textContent = text;
  return node;
}

// Replaces only the children that changed, so that a text selection survives a refresh.
function update(parent, nodes) {
  nodes.forEach((node, index) => {
    const old = parent.childNodes[index];
    if (!old) parent.append(node);
    else if (old.isEqualNode(node)) return;
    else if (old.firstChild && old.cloneNode().isEqualNode(node.cloneNode())) {
      update(old, [...node.childNodes]);
    } else old.replaceWith(node);
  });
  while (parent.childNodes.length > nodes.length) parent.lastChild.remove();
}

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format;
const count = (n) => (n < 1e6 ? (n < 10 ? +n.toFixed(1) : Math.round(n)).toLocaleString("en") : compact(n));
const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
const points = (n) => plural(n, "point");
const formatTime = (time) => new Date(time).toLocaleString("en-GB",
  Date.now() - new Date(time) < 864e5 ? { timeStyle: "medium" } : { day: "numeric", month: "short" });

function formatSize(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(bytes || 1) / 10));
  return `${+(bytes / 1024 ** power).toFixed(1)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

function formatDuration(seconds) {
  const [unit, length] = [["days", 86400], ["h", 3600], ["min", 60]].find(([, n]) => seconds >= 2 * n)
    ?? ["s", 1];
  return `${Math.round(seconds / length)} ${unit}`;
}

const detail = (name, value, tone) =>
  element("div", "", element("dt", "", name), element("dd", tone ? `toned ${tone}` : "", value));
const eventRow = (time, ...parts) => element("li", "", element("span", "quiet", time), element("div", "", ...parts));
const withCode = (text) => text.split("`").map((part, index) => (index % 2 ? element("code", "", part) : part));
const orPlaceholder = (items, text) => (items.length ? items : [element("li", "quiet", text)]);

function showStatus(tone, headline, summary, problems = []) {
  $("verdict").className = `card ${tone}`;
  update($("headline"), [new Text(headline)]);
  $("summary").textContent = summary;
  update($("problems"), problems);
  document.title = `${{ pass: "", warn: "⚠ ", fail: "✖ " }[tone]}${headline} · weir`;
}

function showHealth({ health, problems }) {
  showStatus(health.status, health.headline, health.summary, problems.map(({ status, message, detail, advice }) =>
    element("li", status, element("b", "", ...withCode(message)), detail && element("code", "", detail),
      element("p", "quiet", ...withCode(advice ?? "")))));
}

function showTokens({ tokens, rates }) {
  const names = Object.keys(tokens);
  $("rate-in").textContent = count(rates.accepted);
  update($("tokens"), names.map((name) => element("tr", "",
    element("td", "", element("b", "", name)),
    element("td", "", count(rates.tokens[name] ?? 0)),
    element("td", "", count(tokens[name].accepted)),
    ...[tokens[name].rejected, tokens[name].refused].map((n) =>
      element("td", n ? "toned warn" : "quiet", count(n))))));
  update($("tap-token"), names.map((name) => new Option(name, name)));
}

function showSpool({ spool, health, rollup_backlog }) {
  const tone = health.checks.find((check) => check.name === "spool")?.status;
  const share = (100 * spool.bytes) / spool.max_bytes;
  const left = spool.seconds_until_full;
  $("spool-share").textContent = `${count(share)}%`;
  $("spool-size").textContent = `${formatSize(spool.bytes)} of ${formatSize(spool.max_bytes)}`;
  $("spool-level").style.width = `${share}%`;
  $("spool-level").className = tone === "pass" ? "accepted" : tone;
  update($("spool"), [
    detail("Full in", left === null ? "not filling" : formatDuration(left), left !== null && left < 3600 && "warn"),
    detail("Free on disk", formatSize(spool.disk_free_bytes)),
    detail("To roll up", points(rollup_backlog)),
    detail("Damaged records", count(spool.corrupt_records), spool.corrupt_records && "fail"),
  ]);
}

function showUpstreams({ upstreams, rates }) {
  $("rate-out").textContent = count(rates.delivered);
  update($("upstreams"), Object.entries(upstreams).map(([name, upstream]) => element("div", "upstream",
    element("p", "", element("b", "", name), element("span", `pill ${upstream.state}`, upstream.state)),
    element("dl", "",
      detail("Waiting", count(upstream.pending), upstream.state !== "ok" && upstream.state),
      detail("Behind", formatDuration(upstream.lag_seconds), upstream.lag_seconds >= 300 && "warn"),
      detail("Delivered", count(upstream.delivered)),
      detail("Dead", count(upstream.dead_lettered), upstream.dead_lettered && "warn"),
      detail("Dropped", count(upstream.dropped), upstream.dropped && "fail")),
    upstream.held_buckets.length && element("code", "", `Held: ${upstream.held_buckets.join(", ")}`),
    upstream.last_error && element("code", "", `${formatTime(upstream.last_error_at)} ${upstream.last_error}`))));
}

function showRollups({ rollups, rollup_lag_seconds: lag }) {
  $("rollup-card").hidden = !rollups.length;
  $("rollup-lag").textContent = lag >= 2 ? `${formatDuration(lag)} behind` : "up to date";
  $("rollup-lag").className = lag >= 60 ? "toned warn" : "quiet";
  update($("rollups"), rollups.map((rule) => element("tr", "",
    element("td", "", element("b", "", rule.name), element("span", "quiet", ` from ${rule.bucket}`)),
    element("td", "", count(rule.rows)),
    element("td", rule.backlog ? "" : "quiet", count(rule.backlog)))));
}

const formatValue = new Intl.NumberFormat("en", { maximumSignificantDigits: 4, roundingPriority: "morePrecision",
  maximumFractionDigits: 0 }).format;

// A group's recent values, with the threshold as a dotted line. An evaluation without a value leaves a gap.
function sparkline(history, threshold) {
  const known = [...history, threshold].filter(Number.isFinite);
  const [low, high] = [Math.min(...known), Math.max(...known)];
  const y = (value) => (high > low ? 21 - 20 * ((value / 2 - low / 2) / (high / 2 - low / 2)) : 11).toFixed(1);
  const steps = history.map((value, index) => (value === null ? ""
    : `${Number.isFinite(history[index - 1]) ? "L" : "M"}${30 - history.length + index},${y(value)}h0`));
  const chart = svgElement("svg", { viewBox: "0 0 29 22", preserveAspectRatio: "none", role: "img",
    "aria-label": `The last ${plural(history.length, "value")}` });
  if (threshold !== undefined) chart.append(svgElement("path", { class: "threshold", d: `M0,${y(threshold)}H29` }));
  chart.append(svgElement("path", { d: steps.join("") }));
  return chart;
}

function alertRow(group, { by, below, above }) {
  const tone = group.state === "pending" ? "warn" : group.state;
  const isBoth = group.absent && group.state === "firing";
  const state = element("span", `pill ${tone}`, isBoth ? "firing, absent" : group.state.replace("_", " "));
  if (group.since) state.title = `Since ${formatTime(group.since)}`;
  return element("tr", tone,
    element("td", "", by.map((name) => group.labels[name] ?? "–").join(", ") || "all"),
    element("td", "", state),
    element("td", group.state === "firing" ? "toned" : "", group.value === undefined ? "–" : formatValue(group.value)),
    element("td", "quiet", count(group.count)),
    element("td", "", sparkline(group.history, below ?? above)));
}

function showAlerts({ alerts }) {
  const firing = alerts.reduce((sum, rule) => sum + rule.firing_count, 0);
  $("alert-card").hidden = !alerts.length;
  $("alert-total").textContent = firing ? `${count(firing)} firing` : "none firing";
  $("alert-total").className = firing ? "toned fail" : "quiet";
  update($("alerts"), alerts.map((rule) => element("div", "alert",
    element("p", "", element("b", "", rule.name), element("span", "quiet", ` fires when ${rule.condition}`)),
    !rule.group_count ? element("p", "quiet", "No points yet.") : element("table", "",
      element("tr", "", ...[rule.by.join(", "), "", "Value", "Count", "Recent"]
        .map((name) => element("th", "", name))),
      ...rule.groups.map((group) => alertRow(group, rule))),
    rule.group_count > rule.groups.length && element("p", "quiet",
      ...withCode(`And ${count(rule.group_count - rule.groups.length)} more, which \`weir alerts\` lists.`)))));
}

function showPipes({ rates, health, upstreams }) {
  const pipe = (rate, tone) => `pipe ${tone ?? "accepted"} ${rate > 0 ? "moving" : tone ? "" : "idle"}`;
  const stuck = Object.values(upstreams).find((upstream) => upstream.state !== "ok");
  $("pipe-in").className = health.status === "fail" ? "pipe fail" : pipe(rates.accepted);
  $("pipe-out").className = pipe(rates.delivered, stuck?.state);
}

function showChart(figure, samples, keys) {
  const [width, height, left, top] = [figure.clientWidth - 36, 130, 44, 6];
  const seconds = Math.max(60, Math.ceil((samples[0]?.seconds_ago ?? 0) / 60) * 60);
  const peak = Math.max(2, ...samples.flatMap((sample) => keys.map((key) => sample[key])));
  const decade = 10 ** Math.floor(Math.log10(peak));
  const ceiling = [1, 2, 3, 4, 6, 8, 10].find((step) => step * decade >= peak) * decade;
  const x = (ago) => width - (ago / seconds) * (width - left);
  const y = (value) => height - (value / ceiling) * (height - top);

  const chart = svgElement("svg", { role: "img", "aria-label": `${keys.join(", ")}, over ${formatDuration(seconds)}` });
  for (const value of [0, ceiling / 2, ceiling]) {
    chart.append(svgElement("line", { x1: left, x2: width, y1: y(value), y2: y(value) }),
      svgElement("text", { x: left - 8, y: y(value) + 4, "text-anchor": "end" }, compact(value)));
  }
  chart.append(svgElement("text", { x: left, y: height + 17 }, `${formatDuration(seconds)} ago`),
    svgElement("text", { x: width, y: height + 17, "text-anchor": "end" }, "now"));
  for (const key of samples.length ? [...keys].reverse() : []) {
    const line = samples.map((sample) => `${x(sample.seconds_ago)},${y(sample[key])}`).join(" ");
    const base = `${x(samples.at(-1).seconds_ago)},${y(0)} ${x(samples[0].seconds_ago)},${y(0)}`;
    chart.append(svgElement("polygon", { class: key, points: `${line} ${base}` }),
      svgElement("polyline", { class: key, points: line }));
  }
  const legend = keys.map((key) => element("span", key, `${key.replace("_", " ")} ${count(samples.at(-1)?.[key] ?? 0)}`));
  figure.replaceChildren(element("figcaption", "", figure.querySelector("h2"), ...legend), chart);
}

// Each chart ends with the figures that the tiles show, so that the two always agree.
function showCharts({ rates, upstreams }, history) {
  const pending = Math.max(0, ...Object.values(upstreams).map((upstream) => upstream.pending));
  const samples = [...history, { ...rates, pending, seconds_ago: 0 }];
  showChart($("rates"), samples, ["accepted", "delivered", "rejected"]);
  showChart($("refused"), samples, ["refused_requests"]);
  showChart($("backlog"), samples, ["pending"]);
}

function showRefusals({ refusals }) {
  update($("refusals"), orPlaceholder(refusals.map((refusal) => eventRow(formatTime(refusal.time),
    element("b", "", refusal.message), refusal.line && element("code", "", refusal.line),
    element("p", "quiet", `${plural(refusal.count, "request")} · ${refusal.cause} · ` +
      `${refusal.token ?? "no token"} · last from ${refusal.client}`))), "Nothing has been refused."));
}

function showDeadLetters({ groups, count: total, points: lines }) {
  $("dead-total").replaceChildren(...(total ? [`${points(lines)} · `, element("code", "", "weir dead replay")] : []));
  update($("dead"), orPlaceholder(groups.map((group) => eventRow(formatTime(group.time),
    element("b", "", group.reason),
    element("p", "quiet", [`${points(group.points)} in ${plural(group.count, "letter")}`, group.token,
      `${group.bucket} at ${group.upstream}`, `newest ${group.id}`].filter(Boolean).join(" · ")))), "None are kept."));
}

async function get(path, timeoutMs = 4000) {
  const answer = await fetch(route(path), { signal: AbortSignal.timeout(timeoutMs) });
  if (!answer.ok) throw new Error(`It answered ${answer.status}`);
  return answer.json();
}

let lastAnswer;
let deadCounts;
async function refresh() {
  try {
    const [stats, history] = await Promise.all([get("stats"), get("history")]);
    lastAnswer = Date.now();
    deadCounts = Object.values(stats.upstreams).map((u) => [u.dead_lettered, u.dead_letter_points]).join();
    document.body.classList.remove("stale");
    $("identity").textContent =
      [stats.instance, stats.version, `up ${formatDuration(stats.uptime_seconds)}`].filter(Boolean).join(" · ");
    for (const show of [showHealth, showTokens, showSpool, showUpstreams, showRollups, showPipes, showRefusals]) {
      show(stats);
    }
    showCharts(stats, history);
  } catch (error) {
    document.body.classList.add("stale");
    showStatus("fail", "weir does not answer",
      `${error.message}.` + (lastAnswer ? ` The figures below are from ${formatTime(lastAnswer)}.` : ""));
  }
}

// Listing reads every dead letter from disk. So it is done only when the counts have changed,
// and for at most a twentieth of the time.
const listed = { counts: undefined, nextRefreshAt: 0 };
async function refreshDeadLetters() {
  const [counts, startedAt] = [deadCounts, Date.now()];
  if (counts === listed.counts || startedAt < listed.nextRefreshAt) return;
  try {
    showDeadLetters(await get("dead?limit=0", 120000));
    listed.counts = counts;
  } catch {
    update($("dead"), orPlaceholder([], "The dead letters cannot be read just now."));
  }
  listed.nextRefreshAt = startedAt + 20 * (Date.now() - startedAt);
}

function topTable(rows, level) {
  const names = ["Tag", "Measurement", "Bucket", "Token"].slice(level);
  // The numbers come second, so that a phone shows them without scrolling.
  const line = (cell, [name, ...owners], numbers, clients) => element("tr", "",
    element(cell, "name", name), ...numbers.map((text) => element(cell, "", text)),
    ...[...owners, clients].map((text) => element(cell, "name", text)));
  return rows.length && element("div", "scroll", element("table", "",
    line("th", names, [level ? "Series" : "Values", "Points"], "Clients"),
    ...rows.slice(0, 10).map((row) => line("td", names.map((name) => row[name.toLowerCase()]),
      [count(row.distinct), count(row.points)],
      row.clients.map((client) => `${client.address} (${count(client.count)})`).join(", ")))));
}

$("top-start").onclick = async () => {
  $("top-start").disabled = true;
  $("top-state").textContent = "Watching…";
  try {
    const { tags, measurements, buckets, tokens, truncated } = await get("top?seconds=10", 30000);
    $("top").replaceChildren(...[tags, measurements, buckets, tokens].map(topTable).filter(Boolean));
    $("top-state").textContent = !tokens.length ? "No points arrived"
      : `Until ${formatTime(Date.now())}${truncated.length ? `; too many names from ${truncated.join(", ")}` : ""}`;
  } catch (error) {
    $("top-state").textContent = error.message;
  }
  $("top-start").disabled = false;
};

let tap;
function setTap(isOn) {
  tap?.close();
  tap = undefined;
  $("tap-switch").textContent = isOn ? "Stop" : "Start";
  $("tap-state").textContent = isOn ? "Connecting…" : "Stopped";
  if (!isOn) return;
  $("tap").replaceChildren();
  tap = new EventSource(route(`tap?token=${encodeURIComponent($("tap-token").value)}`));
  tap.onopen = () => ($("tap-state").textContent = "Listening");
  tap.onerror = () => ($("tap-state").textContent = "Disconnected");
  tap.onmessage = ({ data }) => {
    const { time, accepted, line, message, bucket, upstreams, filtered_by } = JSON.parse(data);
    $("tap").prepend(eventRow(formatTime(time), line && element("code", "", line),
      bucket && element("span", "quiet", `Bucket ${bucket}, to ${upstreams.join(", ") || "rollups only"}`),
      filtered_by && element("span", "quiet", `Filtered by ${filtered_by}`),
      !accepted && !filtered_by && element("span", "toned fail", `Refused: ${message}`)));
    $("tap").children[200]?.remove();
  };
}
$("tap-switch").onclick = () => setTap(!tap);
$("tap-token").onchange = () => tap && setTap(true);

async function repeat(task, milliseconds) {
  await task();
  setTimeout(repeat, milliseconds, task, milliseconds);
}
repeat(refresh, 1000);
repeat(refreshDeadLetters, 500);
// When weir does not answer, `refresh` says so.
repeat(() => get("alerts?limit=8").then(showAlerts, () => {}), 1000);
