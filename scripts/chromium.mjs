// Drives headless Chromium over its DevTools pipe, for the screenshot and for the tests of report.html.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';

const FLAGS = [
  '--headless',
  '--disable-gpu',
  '--disable-quic',
  '--no-first-run',
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
  '--remote-debugging-pipe',
  // Chromium refuses to start as root with its sandbox.
  ...(process.getuid?.() === 0 ? ['--no-sandbox'] : []),
];

/** Starts `chromium` from PATH, or the program that CHROMIUM names. */
export async function startChromium() {
  const program = process.env.CHROMIUM || 'chromium';
  const profile = await mkdtemp(join(tmpdir(), 'pinprobe-chromium-'));
  const removeProfile = () => rm(profile, { recursive: true, force: true, maxRetries: 5 });
  const stdio = ['ignore', 'ignore', 'ignore', 'pipe', 'pipe'];
  const child = spawn(program, [...FLAGS, `--user-data-dir=${profile}`], { stdio });
  try {
    await once(child, 'spawn');
  } catch (error) {
    await removeProfile();
    throw new Error(`Cannot start ${program} (${error.code}). Install Chromium, or name it in CHROMIUM.`);
  }
  const exited = new Promise((resolve) => child.once('exit', resolve));
  const connection = connect(child, exited);
  return {
    open: (file, options) => openPage(connection, file, options),
    async close() {
      connection.send('Browser.close').catch(() => {});
      await exited;
      await removeProfile();
    },
  };
}

async function openPage(
  { send, listeners },
  file,
  { width = 1200, height = 900, scheme = 'light', scripts = true } = {},
) {
  const { targetId } = await send('Target.createTarget', { url: 'about:blank' });
  const { sessionId } = await send('Target.attachToTarget', { targetId, flatten: true });
  const call = (method, params) => send(method, params, sessionId);
  const [requests, errors] = [[], []];
  const loaded = new Promise((resolve) => {
    listeners.set(sessionId, ({ method, params }) => {
      if (method === 'Network.requestWillBeSent') requests.push(params.request.url);
      if (method === 'Runtime.exceptionThrown') errors.push(params.exceptionDetails.exception?.description);
      if (method === 'Log.entryAdded') errors.push(params.entry.text);
      if (method === 'Page.loadEventFired') resolve();
    });
  });
  for (const domain of ['Page', 'Network', 'Runtime', 'Log']) await call(`${domain}.enable`);
  await call('Emulation.setDeviceMetricsOverride', { width, height, deviceScaleFactor: 1, mobile: false });
  await call('Emulation.setEmulatedMedia', { features: [{ name: 'prefers-color-scheme', value: scheme }] });
  await call('Emulation.setScriptExecutionDisabled', { value: !scripts });
  await call('Page.navigate', { url: pathToFileURL(file).href });
  await loaded;
  return {
    requests,
    errors,
    async evaluate(expression) {
      const { result, exceptionDetails } = await call('Runtime.evaluate', { expression, returnByValue: true });
      if (exceptionDetails) throw new Error(result.description);
      return result.value;
    },
    async press(key) {
      const event = {
        key,
        windowsVirtualKeyCode: { Tab: 9, Enter: 13 }[key],
        text: key === 'Enter' ? '\r' : undefined,
      };
      for (const type of ['keyDown', 'keyUp']) await call('Input.dispatchKeyEvent', { type, ...event });
    },
    type: (text) => call('Input.insertText', { text }),
    /** A PNG of the window, or of the page's top down to `bottom`. */
    async capture(bottom) {
      const area = bottom ? { clip: { x: 0, y: 0, width, height: bottom, scale: 1 }, captureBeyondViewport: true } : {};
      return Buffer.from((await call('Page.captureScreenshot', area)).data, 'base64');
    },
  };
}

/** Messages are JSON, each ended by a NUL. */
function connect(child, exited) {
  const [, , , input, output] = child.stdio;
  const [replies, listeners] = [new Map(), new Map()];
  let unread = '';
  // A broken pipe means that Chromium ended, which `send` reports.
  for (const pipe of [input, output]) pipe.on('error', () => {});
  output.setEncoding('utf8').on('data', (chunk) => {
    const texts = (unread + chunk).split('\0');
    unread = texts.pop();
    for (const message of texts.map((text) => JSON.parse(text))) {
      (replies.get(message.id) ?? listeners.get(message.sessionId))?.(message);
    }
  });
  async function send(method, params = {}, sessionId = undefined) {
    const id = replies.size + 1;
    const reply = new Promise((resolve) => replies.set(id, resolve));
    input.write(`${JSON.stringify({ id, method, params, sessionId })}\0`);
    const { result, error } = await Promise.race([
      reply,
      exited.then(() => ({ error: { message: 'Chromium ended' } })),
    ]);
    if (error) throw new Error(`${method}: ${error.message}`);
    return result;
  }
  return { send, listeners };
}
