// stack.js spin|block|regexp|collect [baseline|optimised]
// Writes its own Error().stack to truth.json, and then never returns.
const child_process = require('child_process');
const fs = require('fs');
const v8 = require('v8');
const vm = require('vm');

const [how, tier] = process.argv.slice(2);
Error.stackTraceLimit = 60;

function record(error) {
  Error.prepareStackTrace = (_, sites) => sites.map((site) => ({
    function: site.getFunctionName(), file: site.getFileName() ?? null, line: site.getLineNumber(),
  }));
  fs.writeFileSync('truth.json', JSON.stringify(error.stack));
}

const never = {
  spin() { for (let n = 0; ; n = (n + 1) | 0); },
  block() { child_process.execFileSync('sleep', ['60']); },
  regexp() { /^(a+)+$/.test('a'.repeat(80) + '!'); },
  collect() { for (const kept = []; ;) kept[Math.random() * 1e5 | 0] = { list: [how] }; },
}[how];

function innermost(last) {
  return stay(last) + 1;
}

function stay(last) {
  if (!last) return 1;
  record(new Error()); never();
}

class Größe {
  constructor(last) {
    this.size = innermost(last);
  }

  static measure(last) {
    const made = new Größe(last);
    return made.size;
  }
}

function outer(last) {
  let sum = 0;
  for (let i = 0; i < 2; i++) {
    sum += Größe.measure(last);
  }
  return sum;
}

function* steps() {
  yield outer(true);
}

if (tier) {
  v8.setFlagsFromString('--allow-natives-syntax');
  const functions = [outer, Größe, Größe.measure, innermost];
  const each = (call) => functions.forEach(new Function('f', `%${call}(f)`));

  new Function('f', '%NeverOptimizeFunction(f)')(stay);
  each('PrepareFunctionForOptimization');
  outer(false);
  outer(false);
  if (tier === 'baseline') each('CompileBaseline');
  if (tier === 'optimised') new Function('f', '%OptimizeFunctionOnNextCall(f)')(outer);
  outer(false);
}

globalThis.start = async function start() {
  [1].forEach(() => {
    steps().next();
  });
};
setTimeout(() => vm.runInThisContext('\nstart()', { filename: 'evaluated.js', lineOffset: 40 }));
