// generate.js SEED: prints a program that calls through a random chain of functions, often enough
// for V8 to compile some of them. In the last call it writes down its stack, and spins.
let state = Number(process.argv[2]) * 7919 + 1;
const below = (limit) => (state = state * 48271 % 2147483647) % limit;
const pick = (choices) => choices[below(choices.length)];
const gap = () => pick(['', '', '\n', '\r\n\r\n', '/* é\u2028 */', '// 世界\n']);
const padding = () => Array.from({ length: pick([0, 0, 0, 2, 150]) },
  (_, i) => `if (n === -${i + 1}) sink.p${i} = ${i * 1000};${gap()}`).join('');

const calls = [
  (f) => `return ${f}(n) + 1;`,
  (f) => `const a = n + 1;\nconst b =${gap()} ${f}(\na - 1);\nreturn a + b;`,
  (f) => `try {${gap()}return ${f}(n);\n} finally {\nsink.done = n;\n}`,
  (f) => `let sum = 0;\nfor (let i = 0; i < 1; i++) {${gap()}sum += ${f}(n);\n}\nreturn sum;`,
  (f) => `if (n & 1)\nreturn ${f}(n) * 2;\nelse\nreturn ${f}(n) * 3;`,
  (f) => `return [n].map((x) =>${gap()} ${f}(x))[0];`,
  (f) => `return ${f}.call(null,${gap()} n) | 0;`,
];
const kinds = [
  (name, body) => `function ${name}(n) {${body}}`,
  (name, body) => `const ${name} = (n) => {${body}};`,
  (name, body) => `class C${name} {\nconstructor(n) { this.v = this.m(n); }\nm(n) {${body}}\n}\n` +
    `function ${name}(n) {\nreturn new C${name}(n).v;\n}`,
  (name, body) => `function* g${name}(n) {${body}}\nfunction ${name}(n) {\nreturn g${name}(n).next().value;\n}`,
];

const depth = 4 + below(8);
const last = pick([0, 60, 2000, 30000, 100000]);

console.log(`const sink = {};
Error.stackTraceLimit = 63;
Error.prepareStackTrace = (_, sites) => sites.map((site) => ({
  function: site.getFunctionName(), file: site.getFileName() ?? null, line: site.getLineNumber() }));
function spin() { for (;;); }
function stay(n) {
  require('fs').writeFileSync('truth.json', JSON.stringify(new Error().stack)); spin();
}
const ends = [(n) => n, stay];
for (let i = 0; i < 8; i++) ends.push(new Function('n', 'return n + ' + i));
function f0(n) {
  return ends[n === ${last} ? 1 : 2 + n % 8](n);
}`);
for (let i = 1; i <= depth; i++)
  console.log(gap() + pick(kinds)(`f${i}`, gap() + padding() + pick(calls)(`f${i - 1}`) + gap()));
console.log(`setImmediate(function main() {\nfor (let n = 0; ; n++)\nf${depth}(n);\n});`);
