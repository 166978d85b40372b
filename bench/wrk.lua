-- Arguments: a file of tokens, the method, the token's header, and the body.
-- With no header, the token takes the place of TOKEN in the body.
local tokens, prepared, turn = {}, {}, 0
local method, header, body, numbered

local function build(token, text)
  local headers = { ["Content-Type"] = "application/json", Connection = wrk.headers.Connection }
  if header == "" then return wrk.format(method, nil, headers, (text:gsub("TOKEN", token))) end
  headers[header] = token
  return wrk.format(method, nil, headers, text ~= "" and text or nil)
end

function init(args)
  method, header, body = args[2], args[3], args[4] or ""
  numbered = body:find("#") ~= nil
  for token in io.lines(args[1]) do
    table.insert(tokens, token)
    table.insert(prepared, build(token, body))
  end
end

function request()
  turn = turn + 1
  local index = turn % #tokens + 1
  if numbered then return build(tokens[index], (body:gsub("#", turn))) end
  return prepared[index]
end

function done(summary, latency)
  local failed = 0
  for _, count in pairs(summary.errors) do failed = failed + count end
  print(('{"requests":%d,"seconds":%f,"p50Ms":%f,"p99Ms":%f,"errors":%d}'):format(
    summary.requests, summary.duration / 1e6, latency:percentile(50) / 1e3, latency:percentile(99) / 1e3, failed))
end
