title: curl
trust_line: export CURL_CA_BUNDLE=<trust_file:sh>
script: |
  curl -sS <api:sh>/chat/completions \
    -H 'Content-Type: application/json' \
    -d <request:sh>
# The header comes through standard input, which keeps the key out of the process list.
script_with_key: |
  printf 'Authorization: Bearer %s\n' <key:sh> | curl -sS <api:sh>/chat/completions \
    -H @- -H 'Content-Type: application/json' \
    -d <request:sh>
