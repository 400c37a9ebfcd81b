-- Replace all that Redis holds of one vocabulary. An empty value means that there is none.
-- `generation` is empty too while the first publication is incomplete.
-- @args generation, vocab, info, reference, manifest, training
for key, value in pairs({[$VOCABULARIES] = info, [$MODELS] = reference, [$TRAINING] = training}) do
  if value == '' then redis.call('HDEL', key, vocab) else redis.call('HSET', key, vocab, value) end
end
if reference ~= '' then redis.call('HSET', $MANIFESTS, reference, manifest) end
if generation ~= '' then redis.call('SET', $GENERATION, generation) end
