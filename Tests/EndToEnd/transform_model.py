"""What `[[transform]]` should do, written as plainly as possible and sharing nothing with weir."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace

_NAME = r"(?:\\[ ,=]|[^ ,=])+"
_VALUE = r'"(?:\\.|[^"\\])*"|[^ ,]+'
_LINE = re.compile(
    rf"((?:\\[ ,]|[^ ,])+)((?:,{_NAME}={_NAME})*) ((?:,?{_NAME}=(?:{_VALUE}))+) (\d+)\n", re.S
)


@dataclass(frozen=True)
class Point:
    measurement: str
    tags: dict
    fields: dict  # The values stay as they are written.
    time: int

    def __str__(self):
        def escape(name, special=" ,="):
            return re.sub(f"([{special}])", r"\\\1", name)

        tags = "".join(f",{escape(key)}={escape(value)}" for key, value in self.tags.items())
        fields = ",".join(f"{escape(key)}={value}" for key, value in self.fields.items())
        return f"{escape(self.measurement, ' ,')}{tags} {fields} {self.time}"


def parse(text):
    def plain(name):
        return re.sub(r"\\([ ,=])", r"\1", name)

    points, position = [], 0
    while position < len(text):
        line = _LINE.match(text, position)
        assert line, text[position:][:200]
        tags = re.findall(f",({_NAME})=({_NAME})", line[2])
        fields = re.findall(f",?({_NAME})=({_VALUE})", line[3], re.S)
        assert len(dict(tags)) == len(tags) and len(dict(fields)) == len(fields), line[0]
        tags = {plain(key): plain(value) for key, value in tags}
        fields = {plain(key): value for key, value in fields}
        points.append(Point(plain(line[1]), tags, fields, int(line[4])))
        position = line.end()
    return points


def matches(patterns, name):
    def translate(part):
        return ".*" if part[0] == "*" else re.escape(part[0][-1])

    patterns = [patterns] if isinstance(patterns, str) else patterns
    return any(re.fullmatch(re.sub(r"\\?.", translate, pattern), name) for pattern in patterns)


def _kept(pairs, rule, kind):
    drop, keep = rule.get(f"drop_{kind}", []), rule.get(f"keep_{kind}", "*")
    return {k: v for k, v in pairs.items() if matches(keep, k) and not matches(drop, k)}


def _renamed(pairs, renames):
    result = {key: value for key, value in pairs.items() if key not in renames}
    for old in sorted(renames.keys() & pairs.keys(), key=str.encode):
        result[renames[old]] = pairs[old]
    return result


class Model:
    """One token's writes. `stored` holds the points of each upstream and bucket, in order."""

    def __init__(self, transforms, token, upstreams):
        self.transforms, self.token, self.upstreams = transforms, token, upstreams
        self.stored = defaultdict(list)
        self.counts = {"accepted": 0, "filtered": 0, "rejected": 0}
        self._values = defaultdict(set)

    def write(self, points, bucket):
        for point in points:
            self.counts[self._write(point, bucket)] += 1

    def _write(self, point, bucket):
        own = self.token.get("tags", {})
        name, tags, fields = point.measurement, point.tags | own, point.fields
        upstreams, is_named_by_tag = self.upstreams, False
        for rule in self.transforms:
            if not (
                matches(rule.get("token", "*"), self.token["name"])
                and matches(rule.get("bucket", "*"), bucket)
                and matches(rule.get("measurement", "*"), name)
                and all(matches(p, tags.get(k, "")) for k, p in rule.get("where", {}).items())
                and not any(matches(p, tags.get(k, "")) for k, p in rule.get("unless", {}).items())
            ):
                continue
            fields = _renamed(_kept(fields, rule, "fields"), rule.get("rename_fields", {}))
            if rule.get("drop") or not fields:
                return "filtered"
            name = rule.get("rename_measurement", name)
            tags = {key: value for key, value in tags.items() if key not in own}
            tags = _renamed(_kept(tags, rule, "tags"), rule.get("rename_tags", {}))
            tags |= rule.get("set_tags", {})
            for key, limit in rule.get("max_tag_values", {}).items():
                seen = self._values[rule["name"], key]
                if key not in own and tags.get(key, "other") != "other":
                    if len(seen | {tags[key]}) <= limit:
                        seen.add(tags[key])
                    else:
                        tags[key] = "other"
            tags |= own

            template = rule.get("to_bucket", "")
            keys = re.findall(r"\{tag:(.*?)\}", template)
            if template and all(key in tags for key in keys):
                is_named_by_tag = bool(keys) or ("{bucket}" in template and is_named_by_tag)
                values = {"{bucket}": bucket} | {f"{{tag:{key}}}": tags[key] for key in keys}
                bucket = "".join(values.get(p, p) for p in re.split(r"(\{.*?\})", template))
                if any("/" in tags[key] for key in keys):
                    return "rejected"
                if is_named_by_tag and not matches(self.token["buckets"], bucket):
                    return "rejected"
            upstreams = rule.get("to_upstreams", upstreams)

        for upstream in upstreams:
            stored = replace(point, measurement=name, tags=tags, fields=fields)
            self.stored[upstream, bucket].append(stored)
        return "accepted"
