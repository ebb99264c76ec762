// An agent on OpenAI's Node library, which streams. Its prompt is a file of its own.
const { readFileSync } = require("fs");
const { OpenAI } = require("openai");

const run = {
  find_order: ({ order }) => `Order ${order} was delivered on Monday.`,
  refund: ({ order }) => `Order ${order} is refunded.`,
};
const parameters = { type: "object", properties: { order: { type: "integer" } } };
const tools = Object.keys(run).map((name) => ({ type: "function", function: { name, parameters } }));

async function answer({ text }) {
  const client = new OpenAI();
  const messages = [
    { role: "system", content: readFileSync(`${__dirname}/on_node.md`, "utf8") },
    { role: "user", content: text },
  ];
  for (;;) {
    const asked = { model: "tiny", messages, tools, stream_options: { include_usage: true } };
    const message = await client.chat.completions.stream(asked).finalMessage();
    if (!message.tool_calls?.length) return message.content;
    messages.push(message);
    for (const { id, function: called } of message.tool_calls) {
      const content = run[called.name](JSON.parse(called.arguments));
      messages.push({ role: "tool", tool_call_id: id, content });
    }
  }
}

answer(JSON.parse(readFileSync(0, "utf8"))).then(console.log);
