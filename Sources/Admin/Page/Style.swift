extension StatusPage {
    static let style = #"""
        :root {
          color-scheme: light dark;
          --page: #f3f5f7; --card: #fff; --text: #17222d; --quiet: #5d6b79; --rule: #e1e6eb;
          --pass: #14794c; --warn: #9c5b00; --fail: #c22a2a; --water: #1769c4; --tone: var(--quiet);
        }
        @media (prefers-color-scheme: dark) {
          :root {
            --page: #0e141a; --card: #17202a; --text: #e4eaf0; --quiet: #93a2b1; --rule: #293541;
            --pass: #4cc98d; --warn: #f0b04a; --fail: #ff7b72; --water: #62aeff;
          }
        }
        .pass, .ok, .delivered { --tone: var(--pass); }
        .warn, .retrying { --tone: var(--warn); }
        .fail, .held, .rejected { --tone: var(--fail); }
        .accepted, .pending { --tone: var(--water); }

        * { box-sizing: border-box; margin: 0; }
        body {
          max-width: 1360px; margin: auto; padding: 0 20px 32px; background: var(--page); color: var(--text);
          font: 14px/1.45 system-ui, sans-serif; font-variant-numeric: tabular-nums;
        }
        ul { padding: 0; list-style: none; }
        h2 { color: var(--quiet); font-size: 12px; letter-spacing: .06em; text-transform: uppercase; }
        code { font: 12.5px/1.5 ui-monospace, monospace; white-space: pre-wrap; }
        code, p, li { overflow-wrap: anywhere; }
        .quiet, dt, th { color: var(--quiet); font-weight: 400; }
        .toned { color: var(--tone); font-weight: 600; }

        header { display: flex; flex-wrap: wrap; align-items: center; gap: 4px 16px; padding: 14px 2px; }
        .brand { display: flex; align-items: center; gap: 8px; font-size: 20px; font-weight: 700; }
        .brand svg { width: 28px; fill: none; stroke: var(--water); stroke-width: 2.4; stroke-linecap: round; }
        nav { display: flex; gap: 16px; margin-left: auto; }
        a { color: var(--water); text-decoration: none; }
        a:hover { text-decoration: underline; }

        main { display: grid; grid-template-columns: minmax(0, 1fr); gap: 14px; }
        .card { min-width: 0; padding: 14px 18px; border: 1px solid var(--rule); border-radius: 10px;
          background: var(--card); }
        .pair { display: grid; grid-template-columns: 1fr 1fr; gap: 14px; }
        .bar, figcaption { display: flex; flex-wrap: wrap; align-items: center; gap: 4px 14px; }
        .bar h2, figcaption h2 { margin-right: auto; }
        .scroll { max-height: 300px; overflow: auto; }
        body.stale main > :not(#verdict) { opacity: .4; filter: grayscale(1); }

        #verdict { padding: 18px 22px; border-color: color-mix(in srgb, var(--tone) 40%, var(--card));
          background: color-mix(in srgb, var(--tone) 8%, var(--card)); }
        h1 { color: var(--tone); font-size: 26px; line-height: 1.25; }
        #summary { margin-top: 2px; font-size: 16px; }
        #problems li { margin-top: 12px; padding-left: 12px; border-left: 3px solid var(--tone); }
        #problems code { display: block; }

        #flow { display: grid; grid-template-columns: 6fr 40px 4fr 40px 6fr; }
        .figure { margin: 2px 0 10px; color: var(--quiet); }
        .figure b { color: var(--text); font-size: 28px; font-weight: 600; }
        .pipe { height: 4px; margin-top: 56px;
          background: repeating-linear-gradient(90deg, var(--tone) 0 6px, transparent 0 10px); }
        .pipe.idle { opacity: .3; }
        .pipe.moving { animation: flow .5s linear infinite; }
        @keyframes flow { to { background-position: 10px; } }
        @media (prefers-reduced-motion) { .pipe.moving { animation: none; } }

        table { width: 100%; border-collapse: collapse; }
        th, td { padding: 4px 0 4px 10px; text-align: right; white-space: nowrap; }
        th { font-size: 12px; }
        td { border-top: 1px solid var(--rule); }
        tr > :first-child { min-width: 5.5em; padding-left: 0; text-align: left; white-space: normal;
          overflow-wrap: anywhere; }
        .gauge { position: relative; height: 10px; margin-bottom: 12px; border-radius: 5px; overflow: hidden;
          background: var(--rule); }
        .gauge div { min-width: 3px; width: 0; height: 100%; background: var(--tone); }
        .gauge::after { content: ""; position: absolute; inset: 0 auto 0 90%; width: 2px; background: var(--quiet); }
        dl div { display: flex; justify-content: space-between; gap: 10px; padding: 2px 0; }
        .upstream { padding: 8px 0; border-top: 1px solid var(--rule); }
        .upstream dl { display: flex; flex-wrap: wrap; justify-content: space-between; gap: 0 14px; }
        .upstream dl div { display: block; }
        .upstream dt { font-size: 12px; }
        .upstream code { display: block; margin-top: 4px; color: var(--quiet); }
        .pill { margin-left: 8px; padding: 1px 9px; border-radius: 10px; color: var(--tone); font-size: 12px;
          font-weight: 600; background: color-mix(in srgb, var(--tone) 13%, var(--card)); }

        figcaption span { color: var(--quiet); font-size: 12px; }
        figcaption span::before { content: ""; display: inline-block; width: 12px; height: 3px;
          margin: 0 5px 3px 0; background: var(--tone); }
        figure svg { display: block; width: 100%; height: 150px; margin-top: 8px; overflow: visible; }
        figure text { fill: var(--quiet); font-size: 11px; }
        figure line { stroke: var(--rule); }
        figure polyline { fill: none; stroke: var(--tone); stroke-width: 1.8; stroke-linejoin: round; }
        figure polygon { fill: var(--tone); opacity: .08; }

        .events { max-height: 280px; overflow: auto; }
        .events li { display: grid; grid-template-columns: 5.2em minmax(0, 1fr); padding: 6px 0; }
        .events li + li { border-top: 1px solid var(--rule); }
        .events li.quiet { display: block; }
        .events code { display: block; color: var(--quiet); }
        #tap code { color: var(--text); }
        button, select { max-width: 16em; padding: 4px 12px; border: 1px solid var(--rule); border-radius: 6px;
          background: var(--page); color: inherit; font: inherit; }
        button { min-width: 5em; cursor: pointer; }

        @media (max-width: 980px) {
          #flow, .pair { grid-template-columns: minmax(0, 1fr); gap: 14px; }
          .pipe { display: none; }
        }
        """#
}
