// Write routes, tokens, limits and schemas.
