// chores.js [leak]: files, HTTP, subprocesses, workers, a watcher and timers, all put away.
const { execFile, execFileSync } = require('child_process');
const crypto = require('crypto');
const dns = require('dns/promises');
const { once } = require('events');
const fs = require('fs');
const http = require('http');
const { setTimeout } = require('timers/promises');
const { promisify } = require('util');
const { Worker } = require('worker_threads');

async function useHttp() {
  const server = http.createServer((_, reply) => fs.createReadStream('scratch').pipe(reply));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${server.address().port}`;
  const [reply] = await once(http.get(url, { agent: false }), 'response');
  await once(reply.resume(), 'end');
  server.close();
  await once(server, 'close');
}

async function main() {
  process.on('SIGHUP', () => {});
  await fs.promises.writeFile('scratch', await promisify(crypto.randomBytes)(16));
  fs.watch('.').close();
  await dns.lookup('localhost');
  await useHttp();
  await promisify(execFile)('echo');
  execFileSync('echo');
  await once(new Worker('', { eval: true }), 'exit');
  await setTimeout(10);
  console.log('done');
  if (process.argv[2]) fs.openSync('planted', 'w');
  // As test runners do; it skips the teardown that a natural end has.
  if (process.env.EXIT_AT_ONCE) process.exit(0);
}

main();
