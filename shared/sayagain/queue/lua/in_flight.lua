-- Returns how many utterances are past capture and have no result yet.
-- @uses writing
return in_flight()
