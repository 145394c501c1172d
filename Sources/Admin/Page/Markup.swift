extension StatusPage {
    static let markup = #"""
        <!doctype html>
        <html lang="en">
        <head>
        <meta charset="utf-8">
        <meta name="viewport" content="width=device-width, initial-scale=1">
        <title>weir</title>
        <link rel="icon" href="data:,">
        <link rel="stylesheet" href="status.css">
        <script type="module" src="status.js"></script>
        </head>
        <body>
        <header>
          <span class="brand"><svg viewBox="0 0 28 20" aria-hidden="true">
            <path d="M1 3h9c7 0 3 10 10 10h7M1 9h5c7 0 3 9 10 9h11"/></svg>weir</span>
          <span id="identity" class="quiet"></span>
          <nav><a href="health">health</a><a href="stats">stats</a><a href="metrics">metrics</a></nav>
        </header>
        <main>
          <section id="verdict" class="card">
            <h1 id="headline" aria-live="polite">Asking weir…</h1>
            <p id="summary"></p>
            <ul id="problems"></ul>
            <noscript>This page needs JavaScript. <code>weir status</code> shows the same.</noscript>
          </section>

          <section id="flow">
            <div class="card">
              <h2>Tokens</h2>
              <p class="figure"><b id="rate-in">–</b> points/s accepted</p>
              <div class="scroll"><table>
                <thead><tr><th>Name<th>Rate<th>Accepted<th>Rejected
                  <th title="Requests over a rate limit">Throttled</tr></thead>
                <tbody id="tokens"></tbody>
              </table></div>
            </div>
            <div id="pipe-in" class="pipe" aria-hidden="true"></div>
            <div class="card">
              <h2>Spool</h2>
              <p class="figure"><b id="spool-share">–</b> <span id="spool-size"></span></p>
              <div class="gauge" title="Writes stop at the mark"><div id="spool-level"></div></div>
              <dl id="spool"></dl>
            </div>
            <div id="pipe-out" class="pipe" aria-hidden="true"></div>
            <div class="card">
              <h2>Upstreams</h2>
              <p class="figure"><b id="rate-out">–</b> points/s delivered</p>
              <div id="upstreams" class="scroll"></div>
            </div>
          </section>

          <section class="pair">
            <figure id="rates" class="card"><figcaption><h2>Points a second</h2></figcaption></figure>
            <figure id="backlog" class="card"><figcaption><h2>Points waiting</h2></figcaption></figure>
          </section>

          <section class="pair">
            <div class="card"><h2>Recent refusals</h2><ul id="refusals" class="events"></ul></div>
            <div class="card">
              <div class="bar"><h2>Dead letters</h2><span id="dead-total" class="quiet"></span></div>
              <ul id="dead" class="events"></ul>
            </div>
          </section>

          <section class="card">
            <div class="bar">
              <h2>Live tap</h2>
              <span id="tap-state" class="quiet">A sample of one token's lines, as they arrive</span>
              <select id="tap-token" aria-label="Token"></select>
              <button id="tap-switch" type="button">Start</button>
            </div>
            <ul id="tap" class="events"></ul>
          </section>
        </main>
        </body>
        </html>
        """#
}
