// Jest's sandbox hides the end of the process from the CDK, which then leaves a folder behind for every app.
// So a run gets one temporary folder of its own, and removes it at the end.
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');

module.exports = () => {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'tests-'));
  // Some tests run programs as other users.
  fs.chmodSync(folder, 0o1777);
  process.env.TMPDIR = folder;
  process.on('exit', () => fs.rmSync(folder, { recursive: true, force: true }));
};
