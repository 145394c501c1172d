/// What to write in place of the keys that people bring from a Telegraf configuration.
enum TelegrafKeys {
    static func advice(for key: String) -> String? {
        equivalents[key].map { "that is Telegraf's key, and in weir \($0)" }
    }

    private static func transform(_ keys: String) -> String { "it is a [[transform]] with \(keys)" }

    private static let equivalents: [String: String] = [
        "namedrop": transform("measurement and drop = true"),
        "namepass": "it is measurement in a [[transform]] or [[rollup]], or measurements in a [[token]]",
        "tagdrop": transform("where and drop = true"),
        "tagpass": transform("unless and drop = true"),
        "metricpass": transform("where or unless, which match tags and not field values"),
        "tagexclude": transform("drop_tags"),
        "taginclude": transform("keep_tags"),
        "fieldexclude": transform("drop_fields"),
        "fielddrop": transform("drop_fields"),
        "fieldinclude": transform("keep_fields"),
        "fieldpass": transform("keep_fields"),
        "name_override": transform("rename_measurement"),
        "name_prefix": transform("rename_measurement, for each measurement"),
        "name_suffix": transform("rename_measurement, for each measurement"),
        "global_tags": "it is tags in a [[token]], or set_tags in a [[transform]]",
        "database_tag": transform(#"to_bucket = "{tag:KEY}""#),
        "bucket_tag": transform(#"to_bucket = "{tag:KEY}""#),
        "retention_policy_tag": transform(#"to_bucket = "{bucket}/{tag:KEY}""#),
        "exclude_database_tag": "it is a second [[transform]], with drop_tags",
        "exclude_bucket_tag": "it is a second [[transform]], with drop_tags",
        "order": "transforms run in the order of the file",
        "database": "it is bucket_map in an [[upstream]], or to_bucket in a [[transform]]",
        "retention_policy": #"it is part of the bucket's name, as in "telegraf/week""#,
        "urls": "it is url, with one [[upstream]] for each server",
        "organization": "it is org in an [[upstream]]",
        "skip_database_creation": "it is create_buckets = false in an [[upstream]], the default",
        "content_encoding": "it is compression in an [[upstream]]",
        "tls_ca": "it is ca_file in an [[upstream]]",
        "metric_batch_size": "it is batch_points in an [[upstream]]",
        "metric_buffer_limit": "it is max_size in [spool]",
        "service_address": "it is listen in [server]",
        "max_body_size": "it is max_body in [server]",
        "period": "it is window in a [[rollup]]",
        "delay": "it is grace in a [[rollup]]",
        "drop_original": "it is keep_raw = false in a [[rollup]]",
        "agent": "its settings are in [server], [spool] and [[upstream]]",
        "inputs": "clients write to listen in [server], each with a [[token]]",
        "processors": "each is a [[transform]] or a [[schema]]",
        "aggregators": "each is a [[rollup]]",
        "outputs": "each is an [[upstream]]",
    ]
}
