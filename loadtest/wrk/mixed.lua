-- Posts good lines with bad ones among them. No two good lines share a timestamp (microseconds).
--
--   lines=N  in each request
--   bad=F    the share of bad lines, from 0 to 1
--   seed=N

local driver = require("driver")

local GOOD = {
  "load,host=web-%d,region=eu value=0.25,ok=true %.0f",
  "load,region=us,host=web-%d value=1.5e-05,requests=42i %.0f",
  'load,host=web\\ %d value=3,note="a, b = \\"c\\"" %.0f',
  "load,host=web-%d value=-7 %.0f\r",
}

local BAD = {
  "load,host=web-1",
  "load,host= value=1",
  "load value=NaN",
  "load value=1,5",
  "load value=9223372036854775808i",
  "load value=1 yesterday",
  "load time=5",
  "load,host=\255 value=1",
  '{"value": 1}',
}

function init(arguments)
  local options = driver.options(arguments)
  local start = os.time() * 1e6
  math.randomseed(options.seed)

  driver.start(options, function(counts)
    local lines, good, bad = {}, counts.good_lines or 0, counts.bad_lines or 0
    for index = 1, options.lines do
      if math.random() < options.bad then
        bad = bad + 1
        lines[index] = BAD[math.random(#BAD)]
      else
        good = good + 1
        lines[index] = GOOD[math.random(#GOOD)]:format(math.random(100), start + good)
      end
    end
    if bad > (counts.bad_lines or 0) then
      counts.bad_requests = (counts.bad_requests or 0) + 1
    end
    counts.good_lines, counts.bad_lines = good, bad
    return wrk.format("POST", nil, nil, table.concat(lines, "\n"))
  end)
end
