/** `JSON.stringify`, except that it throws for a value that it would drop or empty, such as `NaN` or a `Map`. */
export function encode(value: unknown): string {
  return JSON.stringify(value, (name, item: unknown) => {
    if (!survives(item)) {
      throw new TypeError(`${JSON.stringify(name)} is not a JSON value. Convert it to plain data first.`);
    }
    return item;
  });
}

function survives(item: unknown): boolean {
  switch (typeof item) {
    case "number":
      return Number.isFinite(item);
    case "object":
      return item === null || Array.isArray(item) || Object.prototype.toString.call(item) === "[object Object]";
    default:
      return typeof item === "string" || typeof item === "boolean" || item === undefined;
  }
}

/** A reviver that keeps the digits of a number which a float may round, so that an approver sees what will run. */
export function keepDigits(_name: string, value: unknown, context?: { source?: string }): unknown {
  const source = context?.source;
  if (typeof value !== "number" || source === undefined || source === String(value)) return value;
  const mayRound = /\d{16}|e[-+]?\d{3}/i.test(source.replace(".", ""));
  return mayRound ? (JSON as JSON & { rawJSON(text: string): unknown }).rawJSON(source) : value;
}
