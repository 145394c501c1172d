// Health, metrics, stats and the status page.
