# The keys of `doit eval_round_zero` and `inforsi audit`. docs/audit.md explains each.
study: packing26 # unless study= or task= is given
audits: 3
judge: jev # or none, or a model preset such as compatible. Without Jev's key nothing is judged.
request_characters: 24000 # of one request to a model that judges

jev:
  name: jev-latest
  base_url: null # TYPESAFE_BASE_URL, or else TypeSafe's own
  api_key_env: TYPESAFE_API_KEY
  timeout: 60
  retries: 2
