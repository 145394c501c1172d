-- What both scripts share: pacing, counting answers, and a clean end.
--
-- Left alone, wrk stops with requests in flight, and nobody knows whether those were stored. This
-- stops sending first and waits for every answer, so that a ledger can be checked exactly. It
-- needs --threads 1, and a --duration longer than the time to send for.

local ffi = require("ffi")
ffi.cdef([[
  struct timespec { long seconds; long nanoseconds; };
  int clock_gettime(int clock, struct timespec *time);
  int getpid(void);
  int kill(int process, int signal);
]])
local CLOCK_MONOTONIC, SIGINT = 1, 2

local timespec = ffi.new("struct timespec")
local function now()
  ffi.C.clock_gettime(CLOCK_MONOTONIC, timespec)
  return tonumber(timespec.seconds) + tonumber(timespec.nanoseconds) / 1e9
end

local driver = {}

-- Reads `name=value` arguments.
function driver.options(arguments)
  local options = {}
  for _, argument in ipairs(arguments) do
    local name, value = argument:match("^([%w_]+)=(.*)$")
    options[name] = tonumber(value) or value
  end
  return options
end

-- Sends what `next_request(counts)` returns for `options.seconds`, at `options.rate` requests a
-- second if that is given. Whatever is added to `counts` is reported at the end.
function driver.start(options, next_request)
  counts = { sent = 0, answered = 0 }
  local deadline, finished

  local function finish_once_answered()
    if not finished and counts.answered == counts.sent then
      finished = true
      counts.seconds = now() - deadline + options.seconds
      ffi.C.kill(ffi.C.getpid(), SIGINT)
    end
  end

  function request()
    if not deadline then
      -- wrk asks for one request only to check its form, and never sends it.
      deadline = now() + options.seconds
      return wrk.format()
    end
    if now() > deadline then
      finish_once_answered()
      return ""
    end
    counts.sent = counts.sent + 1
    return next_request(counts)
  end

  local status_keys = {}
  function response(status)
    status_keys[status] = status_keys[status] or ("status_" .. status)
    local key = status_keys[status]
    counts[key] = (counts[key] or 0) + 1
    counts.answered = counts.answered + 1
    if now() > deadline then finish_once_answered() end
  end

  if options.rate then
    local slot = now()
    function delay()
      slot = slot + 1 / options.rate
      return math.max(0, (slot - now()) * 1000)
    end
  end
end

local sender
function setup(thread)
  assert(not sender, "run wrk with --threads 1")
  sender = thread
end

function done(_, latency)
  local report = sender:get("counts")
  report.p50_ms = latency:percentile(50) / 1000
  report.p99_ms = latency:percentile(99) / 1000
  local members = {}
  for name, value in pairs(report) do
    members[#members + 1] = string.format('"%s": %.14g', name, value)
  end
  print("{" .. table.concat(members, ", ") .. "}")
end

return driver
