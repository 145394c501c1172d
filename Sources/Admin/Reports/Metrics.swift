// What `/metrics` holds. Labels come only from the configuration and from fixed lists.

import WeirDelivery
import WeirIngest
import WeirPlatform
import WeirRollup
import WeirSpool

extension Exposition {
    init(_ snapshot: Snapshot, health: Health, startSeconds: Int, usage: ProcessUsage) {
        self.init()
        gauge("build_info", "Always 1; the label is the version.", [([("version", weirVersion)], 1)])
        gauge("start_time_seconds", "When the process started, in Unix time.", startSeconds)
        add(health, snapshot)
        add(snapshot.ingest)
        add(transforms: snapshot.ingest.transforms)
        add(snapshot.spool)
        add(snapshot.rollup)
        add(snapshot.upstreams)
        add(snapshot.alerts)
        add(usage)
    }

    private mutating func add(_ health: Health, _ snapshot: Snapshot) {
        let levels = Health.Check.Name.allCases.map { name in
            (
                [("check", name.rawValue)],
                health.checks.filter { $0.name == name }.map(\.status.level).max() ?? 0
            )
        }
        gauge("health", "Each check's status: 0 pass, 1 warn, 2 fail.", levels)
        gauge("accepting_writes", "1 while writes are accepted.", health.status != .fail)
        gauge("draining", "1 once a drain has begun.", snapshot.ingest.isDraining)
        let wasRefused = if case .refused = snapshot.lastReload { true } else { false }
        gauge("config_last_reload_successful", "0 if the last reload was refused.", !wasRefused)
        if let expiry = snapshot.ingest.certificateExpiry.map(Int.init(clamping:)) {
            gauge(
                "tls_certificate_expiry_timestamp_seconds",
                "With TLS: when the certificate expires, in Unix time.", expiry)
        }
    }

    private mutating func add(_ ingest: IngestStatus) {
        func byToken(_ count: KeyPath<TokenTotals, Int>) -> [(Labels, Int)] {
            ingest.tokens.sorted { $0.key < $1.key }.map { ([("token", $0.key)], $0.value[keyPath: count]) }
        }
        gauge("connections", "Open client connections.", ingest.connections)
        counter(
            "connections_refused_total", "Connections refused because of max_connections.",
            ingest.refusedConnections)
        gauge("request_memory_bytes", "Memory that requests hold.", ingest.requestMemoryBytes)
        gauge(
            "request_memory_max_bytes", "The limit on request memory, max_in_flight.",
            ingest.requestMemoryLimit)
        counter("requests_total", "Write requests.", byToken(\.requests))
        counter("requests_throttled_total", "Requests refused by a rate limit.", byToken(\.throttled))
        counter(
            "requests_refused_total", "Requests that were refused as a whole, by cause.",
            RequestErrorCause.allCases.map { ([("cause", $0.rawValue)], ingest.refusals[$0] ?? 0) })
        counter(
            "token_requests_refused_total", "Requests that were refused as a whole, by token.",
            byToken(\.refused))
        counter(
            "bodies_opened_total", "Sealed bodies that were opened, by key.",
            ingest.openedBodies.sorted { $0.key < $1.key }.map { ([("key", $0.key)], $0.value) })
        counter("points_accepted_total", "Points put on disk.", byToken(\.accepted))
        counter(
            "values_skipped_total", "NaN, infinities and stale markers from Prometheus and OpenTelemetry.",
            byToken(\.skippedValues))
        counter(
            "time_fields_removed_total", "Lines that lost a field named time.", byToken(\.timeFieldsRemoved))
        counter(
            "hub_repeated_lines_total", "Lines from edges that were skipped, because this hub had had them.",
            byToken(\.repeated))
        counter(
            "hub_uncertain_lines_total", "Lines from edges that were taken as new, but may have come before.",
            byToken(\.uncertain))
        counter("points_rejected_total", "Lines refused, by token.", byToken(\.rejected))
        let series = ingest.series.sorted { $0.key < $1.key }
        gauge(
            "series", "Series written in the last one to two hours, for tokens with max_series.",
            series.map { ([("token", $0.key)], $0.value.count) })
        gauge("series_max", "The token's max_series.", series.map { ([("token", $0.key)], $0.value.limit) })
        counter("points_filtered_total", "Points that transforms dropped, by token.", byToken(\.filtered))
        counter(
            "lines_refused_total", "Lines refused, by cause.",
            LineRejectionCause.allCases.map { ([("cause", $0.label)], ingest.rejections[$0]) })
        histogram("request_duration_seconds", "Time to answer a write.", [([], ingest.requestTimes)])
    }

    private mutating func add(transforms: [String: TransformCounts]) {
        func each(_ count: KeyPath<TransformCounts, Int>) -> [(Labels, Int)] {
            transforms.sorted { $0.key < $1.key }.map { ([("transform", $0.key)], $0.value[keyPath: count]) }
        }
        counter("transform_points_total", "Points that the transform selected.", each(\.matched))
        counter("transform_dropped_total", "Points that it dropped, or left with no field.", each(\.dropped))
        counter(
            "transform_replaced_values_total", "Tag values that its max_tag_values replaced.",
            each(\.replacedValues))
    }

    private mutating func add(_ spool: SpoolStatus) {
        gauge("spool_bytes", "Size of the spool, as counted against max_size.", spool.bytes)
        gauge(
            "spool_max_bytes", "The spool's size limit, max_size. Writes stop at 90% of it.", spool.maxBytes)
        gauge("spool_held_bytes", "The part of the spool that held buckets take.", spool.heldBytes)
        gauge(
            "spool_seconds_until_full",
            "Time until writes stop, at the current rate. +Inf if the spool is not filling.",
            spool.secondsUntilFull ?? .infinity)
        counter("spool_corrupt_records_total", "Damaged records that were set aside.", spool.corruptRecords)
        histogram(
            "spool_sync_duration_seconds", "Time to make a group of writes durable.", [([], spool.syncTimes)])
        gauge(
            "hub_senders", "The edges' senders that this hub remembers, for tokens that have any.",
            spool.senders.sorted { $0.key < $1.key }.map { ([("token", $0.key)], $0.value) })
        gauge("disk_free_bytes", "Free space on the spool's disk.", spool.diskFreeBytes)
        gauge(
            "dead_letter_bytes", "Size of the dead letters, as counted against dead_letter_size.",
            spool.deadLetterBytes)
    }

    private mutating func add(_ rollup: RollupStatus) {
        gauge("rollup_backlog_points", "Points accepted and not yet in a window.", rollup.backlog)
        gauge("rollup_lag_seconds", "How long the oldest of those points has waited.", rollup.lagSeconds)
        counter(
            "rollup_early_evictions_total", "Windows evicted before revise_for, because the state was full.",
            rollup.earlyEvictions?.count ?? 0)
        gauge("rollup_windows", "Windows that can still be corrected.", rollup.liveWindows)
        gauge("rollup_memory_bytes", "Rollup memory, as counted against rollup_memory.", rollup.memoryBytes)
        gauge(
            "rollup_state_bytes", "Size of the rollup state, as counted against rollup_state_size.",
            rollup.stateBytes)
        counter("rollup_rows_total", "Rows written: first rows, corrections and supplements.", rollup.rows)
        counter(
            "rollup_supplements_total", "Rows written for points whose window was forgotten.",
            rollup.supplements)
        counter(
            "rollup_lost_points_total", "Points that were not rolled up because their record was damaged.",
            rollup.lostPoints)
        counter(
            "rollup_left_out_values_total",
            "Values near forgotten time, for which increase, rate or time_mean was left out.",
            rollup.leftOutSamples)
        counter(
            "rollup_state_losses_total", "Times that the rollup state was unreadable and was reset.",
            rollup.stateLosses)
    }

    private mutating func add(_ upstreams: [UpstreamStatus]) {
        func each<Value>(_ value: KeyPath<UpstreamStatus, Value>) -> [(Labels, Value)] {
            upstreams.map { ([("upstream", $0.name)], $0[keyPath: value]) }
        }
        let states = upstreams.flatMap { upstream in
            UpstreamStatus.State.allCases.map {
                ([("upstream", upstream.name), ("state", $0.rawValue)], $0 == upstream.state)
            }
        }
        gauge("upstream_state", "1 for the upstream's current state: ok, retrying, held or paused.", states)
        gauge("upstream_pending_points", "Points and rows waiting for the upstream.", each(\.ledger.pending))
        gauge("upstream_lag_seconds", "How long the oldest pending point has waited.", each(\.lagSeconds))
        gauge(
            "upstream_held_buckets", "Buckets that are held because the upstream refuses them.",
            each(\.heldBucketCount))
        counter(
            "upstream_enqueued_points_total", "Points and rows accepted for the upstream.",
            each(\.ledger.enqueued))
        counter(
            "upstream_delivered_points_total", "Points and rows that the upstream has stored.",
            each(\.ledger.delivered))
        counter(
            "upstream_dead_lettered_points_total", "Points and rows that the upstream rejected permanently.",
            each(\.ledger.deadLettered))
        counter(
            "upstream_dropped_points_total",
            "Points and rows lost to drop_oldest, to damage or to weir spool drop.",
            each(\.ledger.dropped)
        )
        gauge(
            "upstream_dead_letter_points", "Points in the dead letters that are kept.",
            each(\.deadLetterPoints))
        counter(
            "upstream_dead_letter_lost_points_total",
            "Points in dead letters that were deleted for lack of space.",
            each(\.lostDeadLetterPoints))
        counter("upstream_retries_total", "Requests to the upstream that were retried.", each(\.retries))
        histogram(
            "upstream_request_duration_seconds", "Time that the upstream takes to answer a request.",
            each(\.requestTimes))
    }

    private mutating func add(_ usage: ProcessUsage) {
        counter("process_cpu_seconds_total", "Processor time used.", usage.cpuSeconds)
        if let bytes = usage.residentBytes {
            gauge("process_resident_memory_bytes", "Resident memory.", bytes)
        }
        if let count = usage.openDescriptors { gauge("process_open_fds", "Open files and sockets.", count) }
    }
}
