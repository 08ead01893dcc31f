/** Preloaded into a service: appends the inode of each file that it flushes to the file named by FSYNC_LOG. */
import fs from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';

const { fsyncSync } = fs;
fs.fsyncSync = (descriptor) => {
  fsyncSync(descriptor);
  fs.appendFileSync(process.env.FSYNC_LOG, `${fs.fstatSync(descriptor).ino}\n`);
};
syncBuiltinESMExports();
