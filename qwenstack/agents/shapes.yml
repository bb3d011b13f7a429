# What agents send, without their prompts. shapes.py explains the keys. tests/clients/test_real_clients.py holds the
# entries for Claude Code, Codex and aider against those programs.

claude-code:  # 2.1.358
  title: Claude Code
  api: messages
  opening: [system, user, system]
  follow_up: [user, system]  # the system message is a reminder, which not every turn has
  effort: high
  headers: {anthropic-version: "2023-06-01"}
  fields:
    thinking: {type: adaptive, display: omitted}
    context_management: {edits: [{type: clear_thinking_20251015, keep: all}]}
    metadata: {user_id: qwenstack}
  cures:
    reminders:
      setting: CLAUDE_CODE_MODEL_CAPABILITIES=-mid_conv_system
      always: true
      changes: {opening: [system, user], follow_up: [user]}
    effort:
      setting: CLAUDE_CODE_EFFORT_LEVEL=medium
      changes: {effort: medium}

codex:  # 0.173.0
  title: Codex
  api: responses
  opening: [developer, developer, user, user]
  follow_up: [developer, user]  # it sends one when permissions or the mode change
  tool_types: [function, namespace, web_search]
  fields:
    tool_choice: auto
    parallel_tool_calls: true
    reasoning: {summary: auto}
    store: false
    include: [reasoning.encrypted_content]
    prompt_cache_key: qwenstack
  cures:
    web-search:
      setting: web_search = "disabled"
      always: true
      without_tool_type: web_search
    sub-agents:
      setting: features.multi_agent = false
      without_tool_type: namespace

aider:  # 0.86.2
  title: aider
  api: chat
  opening: [system, user, assistant, user]
  tool_types: []

tools:  # Not a recording, but the plain use of the chat API with tools.
  title: other agents
  api: chat
  opening: [system, user]
  fields: {tool_choice: auto}
