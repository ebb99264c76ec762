prompts: ["Repeat <<{{say}}>>"]
providers:
  - id: openai:chat:loud
    config: {temperature: 0.5, max_tokens: 50, top_p: 0.9, seed: 7, stop: [END]}
  - id: openai:echo
    label: gateway
    config: {apiBaseUrl: "{{env.OPENAI_BASE_URL}}", apiKey: not-a-real-key}
  - id: openai:chat:o3-mini
    config: {temperature: 0.5, max_completion_tokens: 99, reasoning_effort: low}
  - openai:responses:echo
  - {id: "openrouter:vendor/echo:free", config: &local {apiBaseUrl: "{{env.OPENAI_BASE_URL}}", apiKey: none}}
  - {id: "groq:loud-8b", config: *local}
  - {id: "togetherai:chat:vendor/echo", config: *local}
  - ollama:chat:loud:1b:
      config: {temperature: 0.2, num_predict: 30, num_ctx: 2048, think: false}
  - anthropic:messages:claude-haiku-4-5
tests:
  - description: letter case
    vars: {say: [quiet, QUIET]}
    assert: [{type: contains, value: QUIET}]
