// Notes where an observed Node connects and posts to, in the form that sitecustomize.py describes.
const { appendFileSync } = require("fs");
const { Socket } = require("net");

const notes = process.env.EVALREG_CONNECTIONS;
const { connect, write } = Socket.prototype;

// This hook sees more than the observer's proxy would, so the user's own setting comes back.
const { observer, own = {} } = JSON.parse(process.env.EVALREG_OWN_PROXIES || "{}");
for (const [name, value] of Object.entries(own)) {
  if (process.env[name] !== observer) continue; // A script on the way has chosen another.
  if (value === null) delete process.env[name];
  else process.env[name] = value;
}

function note(line) {
  try {
    appendFileSync(notes, `${line}\n`);
  } catch {
    // The run is over, and has removed the file's folder.
  }
}

Socket.prototype.connect = function (...given) {
  const [first, second] = Array.isArray(given[0]) ? given[0] : given;
  const { host, port } = typeof first === "object" && first ? first : { port: first, host: second };
  if (port) note(`${typeof host === "string" ? host : "localhost"}:${port}`);
  return connect.apply(this, given);
};

Socket.prototype.write = function (data, ...more) {
  const head = Buffer.isBuffer(data) ? data.toString("latin1", 0, 4096) : data;
  if (typeof head === "string") {
    const tunnel = /^CONNECT (\S+) HTTP\/1/.exec(head);
    const request = /^POST ([^\s?]+)\S* HTTP\/1\.1.*?\r\nhost: *(\S+)/is.exec(head);
    if (tunnel) note(tunnel[1]);
    if (request) note(`${request[2]} ${request[1]}`);
  }
  return write.call(this, data, ...more);
};
