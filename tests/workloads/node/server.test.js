// A test that passes, but forgets to close its server.
const assert = require('assert');
const fs = require('fs');
const http = require('http');
const { test } = require('node:test');

test('adds', () => assert.strictEqual(1 + 1, 2));

test('listens', async () => {
  const server = http.createServer();
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  fs.writeFileSync('truth.json', String(server.address().port));
});
