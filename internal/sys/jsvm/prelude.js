// Gives a script its globals, starts it, and returns the function that hands it
// a result. The script may change any built-in, but can only mislead itself.
(function (names, code) {
  "use strict";
  const { host_call: call, host_return: returned, host_fail: failed, host_reserve: reserve } = globalThis;
  for (const name of ["host_call", "host_return", "host_fail", "host_reserve"]) delete globalThis[name];
  const { parse, stringify } = JSON;

  // JSON would refuse the first of these, and turn the others into {}.
  const plain = (_, v) =>
    typeof v === "bigint" || v instanceof Error ? String(v)
    : v instanceof Map ? Object.fromEntries(v)
    : v instanceof Set ? [...v]
    : v instanceof Promise ? unawaited()
    : v;
  const unawaited = () => {
    throw new TypeError("a promise is not a value; await it first");
  };

  const waiting = [];
  const tool = (name) => (args = {}) => {
    const text = stringify(args, plain) ?? "null";
    return new Promise((resolve) => call(waiting.push(resolve) - 1, name, text));
  };
  // An unknown tool gets the result that a direct call would. The two names left
  // out are those that the language itself looks for.
  globalThis.tools = new Proxy(Object.fromEntries(names.split(",").map((name) => [name, tool(name)])), {
    get: (known, name) =>
      name in known || typeof name !== "string" || name === "then" || name === "toJSON" ? known[name] : tool(name),
  });

  // Nothing but what is returned or thrown may come out.
  globalThis.console = new Proxy({}, { get: () => () => {} });

  (async () => {
    try {
      const script = (async () => {}).constructor(code);
      returned(stringify(await script(), plain) ?? "null");
    } catch (thrown) {
      reserve();
      let text = "a value that cannot be shown", stack = "";
      try {
        text = typeof thrown === "object" && !(thrown instanceof Error) ? stringify(thrown, plain) : thrown;
        stack = String(thrown?.stack);
      } catch {}
      try {
        text = String(text);
      } catch {
        text = "a value that cannot be shown";
      }
      failed(text, stack);
    }
  })();

  return (id, result) => waiting[id](parse(result));
})
