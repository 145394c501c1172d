extension StatusPage {
    static let script = #"""
        const $ = (id) => document.getElementById(id);
        // Not document.baseURI: fetch refuses an address with a password in it.
        const route = (path) => new URL(path, location.origin + location.pathname);

        // The only way that anything enters the page. Strings become text nodes, never markup.
        function make(name, classes, ...children) {
          const node = document.createElement(name);
          node.className = classes;
          node.append(...children.filter(Boolean));
          return node;
        }

        function shape(name, attributes, text = "") {
          const node = document.createElementNS("http://www.w3.org/2000/svg", name);
          for (const [key, value] of Object.entries(attributes)) node.setAttribute(key, value);
          node.textContent = text;
          return node;
        }

        // Leaves alone what has not changed, so that an error can be selected and copied.
        function fill(parent, nodes) {
          nodes.forEach((node, index) => {
            const old = parent.childNodes[index];
            if (!old) parent.append(node);
            else if (old.isEqualNode(node)) return;
            else if (old.firstChild && old.cloneNode().isEqualNode(node.cloneNode())) {
              fill(old, [...node.childNodes]);
            } else old.replaceWith(node);
          });
          while (parent.childNodes.length > nodes.length) parent.lastChild.remove();
        }

        const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format;
        const count = (n) => (n < 1e6 ? (n < 10 ? +n.toFixed(1) : Math.round(n)).toLocaleString("en") : compact(n));
        const points = (n) => `${count(n)} ${n === 1 ? "point" : "points"}`;
        const clock = (time) => new Date(time).toLocaleString("en-GB",
          Date.now() - new Date(time) < 864e5 ? { timeStyle: "medium" } : { day: "numeric", month: "short" });

        function size(bytes) {
          const power = Math.min(4, Math.floor(Math.log2(bytes || 1) / 10));
          return `${+(bytes / 1024 ** power).toFixed(1)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
        }

        function span(seconds) {
          const [unit, length] = [["days", 86400], ["h", 3600], ["min", 60]].find(([, n]) => seconds >= 2 * n)
            ?? ["s", 1];
          return `${Math.round(seconds / length)} ${unit}`;
        }

        const fact = (name, value, tone) =>
          make("div", "", make("dt", "", name), make("dd", tone ? `toned ${tone}` : "", value));
        const event = (time, ...parts) => make("li", "", make("span", "quiet", time), make("div", "", ...parts));
        const orElse = (items, text) => (items.length ? items : [make("li", "quiet", text)]);

        function showVerdict(tone, headline, summary, problems = []) {
          $("verdict").className = `card ${tone}`;
          fill($("headline"), [new Text(headline)]);
          $("summary").textContent = summary;
          fill($("problems"), problems);
          document.title = `${{ pass: "", warn: "⚠ ", fail: "✖ " }[tone]}${headline} · weir`;
        }

        function showHealth({ health, upstreams }) {
          const problems = health.checks.filter((check) => check.status !== "pass").map((check) => {
            const upstream = upstreams[check.upstream];
            const cause = upstream?.state !== "ok" && upstream?.last_error;
            return make("li", check.status, make("b", "", check.message), cause && make("code", "", cause),
              make("p", "quiet", check.advice));
          });
          showVerdict(health.status, health.headline, health.summary, problems);
        }

        function showTokens({ tokens, rates }) {
          const names = Object.keys(tokens);
          $("rate-in").textContent = count(rates.accepted);
          fill($("tokens"), names.map((name) => make("tr", "",
            make("td", "", make("b", "", name)),
            make("td", "", count(rates.tokens[name] ?? 0)),
            make("td", "", count(tokens[name].accepted)),
            ...[tokens[name].rejected, tokens[name].throttled].map((n) =>
              make("td", n ? "toned warn" : "quiet", count(n))))));
          fill($("tap-token"), names.map((name) => new Option(name, name)));
        }

        function showSpool({ spool, health, rollup_backlog }) {
          const tone = health.checks.find((check) => check.name === "spool")?.status;
          const share = (100 * spool.bytes) / spool.max_bytes;
          const left = spool.seconds_until_full;
          $("spool-share").textContent = `${count(share)}%`;
          $("spool-size").textContent = `${size(spool.bytes)} of ${size(spool.max_bytes)}`;
          $("spool-level").style.width = `${share}%`;
          $("spool-level").className = tone === "pass" ? "accepted" : tone;
          fill($("spool"), [
            fact("Full in", left === null ? "not filling" : span(left), left !== null && left < 3600 && "warn"),
            fact("Free on disk", size(spool.disk_free_bytes)),
            fact("To roll up", points(rollup_backlog)),
            fact("Damaged records", count(spool.corrupt_records), spool.corrupt_records && "fail"),
          ]);
        }

        function showUpstreams({ upstreams, rates }) {
          $("rate-out").textContent = count(rates.delivered);
          fill($("upstreams"), Object.entries(upstreams).map(([name, upstream]) => make("div", "upstream",
            make("p", "", make("b", "", name), make("span", `pill ${upstream.state}`, upstream.state)),
            make("dl", "",
              fact("Waiting", count(upstream.pending), upstream.state !== "ok" && upstream.state),
              fact("Behind", span(upstream.lag_seconds), upstream.lag_seconds >= 300 && "warn"),
              fact("Delivered", count(upstream.delivered)),
              fact("Dead", count(upstream.dead_lettered), upstream.dead_lettered && "warn"),
              fact("Dropped", count(upstream.dropped), upstream.dropped && "fail")),
            upstream.held_buckets.length && make("code", "", `Held: ${upstream.held_buckets.join(", ")}`),
            upstream.last_error && make("code", "", `${clock(upstream.last_error_at)} ${upstream.last_error}`))));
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

          const chart = shape("svg", { role: "img", "aria-label": `${keys.join(", ")}, over ${span(seconds)}` });
          for (const value of [0, ceiling / 2, ceiling]) {
            chart.append(shape("line", { x1: left, x2: width, y1: y(value), y2: y(value) }),
              shape("text", { x: left - 8, y: y(value) + 4, "text-anchor": "end" }, compact(value)));
          }
          chart.append(shape("text", { x: left, y: height + 17 }, `${span(seconds)} ago`),
            shape("text", { x: width, y: height + 17, "text-anchor": "end" }, "now"));
          for (const key of samples.length ? [...keys].reverse() : []) {
            const line = samples.map((sample) => `${x(sample.seconds_ago)},${y(sample[key])}`).join(" ");
            const base = `${x(samples.at(-1).seconds_ago)},${y(0)} ${x(samples[0].seconds_ago)},${y(0)}`;
            chart.append(shape("polygon", { class: key, points: `${line} ${base}` }),
              shape("polyline", { class: key, points: line }));
          }
          const legend = keys.map((key) => make("span", key, `${key} ${count(samples.at(-1)?.[key] ?? 0)}`));
          figure.replaceChildren(make("figcaption", "", figure.querySelector("h2"), ...legend), chart);
        }

        function showRefusals({ refusals }) {
          fill($("refusals"), orElse(refusals.map((refusal) => event(clock(refusal.time),
            make("b", "", refusal.token ?? "no token"), " ", refusal.message,
            refusal.line && make("code", "", refusal.line))), "Nothing has been refused."));
        }

        function showDeadLetters({ letters, count: total, points: lines }) {
          $("dead-total").replaceChildren(...(total ? [`${points(lines)} · `, make("code", "", "weir dead replay")] : []));
          fill($("dead"), orElse(letters.reverse().map((letter) => event(clock(letter.time),
            make("b", "", letter.id), ` ${points(letter.points)} for ${letter.bucket}`,
            make("code", "", letter.reason))), "None are kept."));
        }

        async function get(path, patience = 4000) {
          const answer = await fetch(route(path), { signal: AbortSignal.timeout(patience) });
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
              [stats.instance, stats.version, `up ${span(stats.uptime_seconds)}`].filter(Boolean).join(" · ");
            for (const show of [showHealth, showTokens, showSpool, showUpstreams, showPipes, showRefusals]) {
              show(stats);
            }
            showChart($("rates"), history, ["accepted", "delivered", "rejected"]);
            showChart($("backlog"), history, ["pending"]);
          } catch (error) {
            document.body.classList.add("stale");
            showVerdict("fail", "weir does not answer",
              `${error.message}.` + (lastAnswer ? ` The figures below are from ${clock(lastAnswer)}.` : ""));
          }
        }

        // Listing reads every letter from disk, so it waits for a change, and longer the longer it takes.
        const listed = { counts: undefined, restUntil: 0 };
        async function refreshDeadLetters() {
          const [counts, began] = [deadCounts, Date.now()];
          if (counts === listed.counts || began < listed.restUntil) return;
          try {
            showDeadLetters(await get("dead?limit=20", 120000));
            listed.counts = counts;
          } catch {
            fill($("dead"), orElse([], "The dead letters cannot be read just now."));
          }
          listed.restUntil = began + 20 * (Date.now() - began);
        }

        let tap;
        function switchTap(isOn) {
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
            const { time, accepted, line, message } = JSON.parse(data);
            $("tap").prepend(event(clock(time), line && make("code", "", line),
              !accepted && make("span", "toned fail", `Refused: ${message}`)));
            $("tap").children[200]?.remove();
          };
        }
        $("tap-switch").onclick = () => switchTap(!tap);
        $("tap-token").onchange = () => tap && switchTap(true);

        async function repeat(task, milliseconds) {
          await task();
          setTimeout(repeat, milliseconds, task, milliseconds);
        }
        repeat(refresh, 1000);
        repeat(refreshDeadLetters, 500);
        """#
}
