-- Posts prepared bodies in turn.
--
--   bodies=FILE  each body as its length, a newline, and its bytes
--   advance=1    moves the millisecond timestamps into the last whole second
--   distinct=1   stamps all the lines of each request with a millisecond that no other request has
--   fleets=N     renames the hosts after each pass, N times over, for N times the series
--   serial=1     ends each body with ten digits of its own, in place of its last ten bytes

local driver = require("driver")

local function read_bodies(path)
  local file, bodies = assert(io.open(path, "rb")), {}
  for length in file:lines() do
    bodies[#bodies + 1] = file:read(tonumber(length))
  end
  file:close()
  return bodies
end

local SECONDS = " ()%d%d%d%d%d%d%d%d%d%d()%d%d%d\n"
local MILLISECONDS = " ()%d%d%d%d%d%d%d%d%d%d%d%d%d()\n"

-- Cuts a part out of each timestamp, so that joining the pieces stamps the request anew.
local function around(part, text)
  local pieces, start = {}, 1
  for first, after in text:gmatch(part) do
    pieces[#pieces + 1] = text:sub(start, first - 1)
    start = after
  end
  pieces[#pieces + 1] = text:sub(start)
  return pieces
end

function init(arguments)
  local options = driver.options(arguments)
  local requests, pieces, stamped_at = {}, {}, {}
  for index, body in ipairs(read_bodies(options.bodies)) do
    requests[index] = wrk.format("POST", nil, nil, body)
    pieces[index] = options.advance and around(SECONDS, requests[index])
      or options.distinct and around(MILLISECONDS, requests[index])
  end

  local millisecond = 0
  driver.start(options, function(counts)
    local index = counts.sent % #requests + 1
    if options.advance and stamped_at[index] ~= os.time() then
      stamped_at[index] = os.time()
      requests[index] = table.concat(pieces[index], tostring(stamped_at[index] - 1))
    end
    if options.distinct then
      millisecond = math.max(millisecond + 1, os.time() * 1000)
      return table.concat(pieces[index], string.format("%.0f", millisecond))
    end
    if options.fleets then
      -- The new name is as long as the old, so Content-Length holds.
      local fleet = math.floor(counts.sent / #requests) % options.fleets
      return (requests[index]:gsub("example", string.format("%07d", fleet)))
    end
    if options.serial then
      return requests[index]:sub(1, -11) .. string.format("%010d", counts.sent)
    end
    return requests[index]
  end)
end
