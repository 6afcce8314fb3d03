// The live view. Labels are only ever set as text.

const SEND_EVERY_MS = 80; // the picture is drawn here at the camera's rate; the kernel needs fewer frames
const IN_FLIGHT = 3;
const SILENCE_MS = 5000; // the kernel speaks every second. After this long without it, the camera goes off
const TIMELINE_SECONDS = 30;
const COLOURS = ["#0072b2", "#b87800", "#008060", "#b0588a", "#3d8fbf", "#d55e00"];
const WAY_ROUND = "Or use a camera on the kernel's machine with live(0), or a file with live(path).";
const NO_ANSWER = "The kernel does not answer, so the camera is off. If it was restarted, run the cell again.";
const CLOSED = "This view has lost its kernel, so the camera is off. Run the cell again.";
const REFUSALS = {
  NotAllowedError: "The camera was refused. Allow it in the address bar and press Start. VS Code always refuses: use JupyterLab in a browser.",
  NotFoundError: "This computer has no camera.",
  NotReadableError: "Another program is using the camera. Close it and press Start.",
  Insecure: "Browsers offer the camera only over HTTPS or on localhost. Forward the port with ssh -L 8888:localhost:8888 and open localhost.",
};

function render({ model, el }) {
  el.classList.add("vidlab-live", "tex2jax_ignore", "mathjax_ignore");
  el.innerHTML = `
    <div class="stage"><video muted playsinline></video><canvas class="picture"></canvas><div class="label"></div></div>
    <div class="top"></div>
    <canvas class="timeline" width="1280" height="56" aria-label="Labels over the last 30 seconds"></canvas>
    <div class="controls"><button class="start">Start</button><button class="stop">Stop</button><span class="rates"></span></div>
    <input class="labels" aria-label="Labels" placeholder="Type labels, with commas between them, then press Enter">
    <div class="status" role="status"></div>
    <div class="events" aria-label="Events, latest first"></div>`;
  const part = (name) => el.querySelector(name);
  const [video, picture, timeline] = ["video", ".picture", ".timeline"].map(part);
  const grab = document.createElement("canvas");
  const browser = model.get("browser");
  const colours = new Map();
  let camera = null, asking = false, attempt = 0, began = 0, unanswered = 0;
  let mine = null; // the run that this view asked for, for as long as it wants it
  let confirmed = null; // the latest such run that the kernel took up
  let parting = null; // a stop that the kernel has not confirmed
  let heard = performance.now(), note = "", gone = false;
  let drawn = [], history = [], newestFrameAt = null;

  (browser ? picture : video).hidden = true;
  part(".labels").hidden = !model.get("retypable");
  part(".labels").value = model.get("typed");

  const silent = () => performance.now() - heard > SILENCE_MS;

  function send(message, buffers) {
    try {
      model.send(message, undefined, buffers);
    } catch {} // the kernel is gone, which its silence shows
  }

  function release() {
    attempt++;
    camera?.getTracks().forEach((track) => track.stop());
    [camera, video.srcObject, asking] = [null, null, false];
  }

  function start() {
    [mine, parting, note] = [Math.random().toString(36), null, ""];
    [drawn, history, newestFrameAt, unanswered] = [[], [], null, 0];
    began = performance.now();
    if (!model.get("running")) heard = began; // an idle kernel has had no reason to speak
    clearLabel();
    tick();
  }

  function stop(why = "Stopped.") {
    [parting, note] = [{ kind: "stop", why, run: mine ?? model.get("run") }, why];
    mine = null;
    send(parting);
    update();
  }

  async function openCamera() {
    const turn = attempt;
    asking = true;
    try {
      if (!navigator.mediaDevices) throw { name: "Insecure" };
      const granted = await navigator.mediaDevices.getUserMedia({ video: { width: 640, height: 480 } });
      if (turn !== attempt) return granted.getTracks().forEach((track) => track.stop());
      [camera, video.srcObject, asking] = [granted, granted, false];
      granted.getTracks()[0].onended = () => stop("The camera was disconnected.");
      await video.play();
      video.requestVideoFrameCallback(() => onCameraFrame(turn));
    } catch (error) {
      if (turn === attempt) stop(`${REFUSALS[error.name] ?? error.message} ${WAY_ROUND}`);
    }
  }

  // Once a second, say again whatever the kernel has not answered. Any message may be lost with the link.
  function tick() {
    unanswered = 0;
    if (mine && model.get("run") !== mine && mine !== confirmed) send({ kind: "start", run: mine });
    else if (parting) send(parting);
    else if (model.get("running") && performance.now() - heard > 2000) send({ kind: "hello" });
    update();
  }

  // The camera is on exactly while this view wants it, the kernel is running for it, and the kernel is heard.
  function update() {
    const running = model.get("running"), run = model.get("run");
    if (mine && mine === confirmed && !(running && run === mine)) mine = null;
    if (mine && run === mine) [confirmed, mine] = [mine, running ? mine : null];
    if (parting && !running && run === parting.run) [parting, note] = [null, ""];
    const waiting = Boolean(mine) && run !== mine, dead = silent() && (running || waiting);
    if (!browser || !mine || waiting || dead || gone) release();
    else if (!camera && !asking) openCamera();
    if (dead || (browser && !running)) clearLabel();
    const progress = waiting ? "Starting…" : asking ? "Waiting for the camera…" : "";
    part(".status").textContent = dead && !parting ? NO_ANSWER : progress || note || model.get("status");
    part(".events").textContent = model.get("listed");
    const active = Boolean(mine) || (running && !dead && !parting);
    [part(".start").disabled, part(".stop").disabled] = [active, !active];
  }

  function clearLabel() {
    [part(".label").textContent, part(".top").textContent] = ["", ""];
  }

  function onCameraFrame(turn) {
    if (turn !== attempt) return;
    video.requestVideoFrameCallback(() => onCameraFrame(turn));
    drawn.push(performance.now());
  }

  // On a timer, because a browser stops reporting video frames once the picture is scrolled out of view.
  function sendFrame() {
    if (!camera || !video.videoWidth || !mine || unanswered >= IN_FLIGHT) return;
    const time = (performance.now() - began) / 1000;
    const scale = Math.min(1, 360 / Math.min(video.videoWidth, video.videoHeight));
    [grab.width, grab.height] = [video.videoWidth * scale, video.videoHeight * scale];
    grab.getContext("2d").drawImage(video, 0, 0, grab.width, grab.height);
    const jpeg = Uint8Array.from(atob(grab.toDataURL("image/jpeg", 0.85).split(",")[1]), (c) => c.charCodeAt(0));
    unanswered++;
    send({ kind: "frame", time, run: mine }, [jpeg.buffer]);
  }

  async function showPicture(buffer) {
    const bitmap = await createImageBitmap(new Blob([buffer], { type: "image/jpeg" }));
    if (picture.width !== bitmap.width) [picture.width, picture.height] = [bitmap.width, bitmap.height];
    picture.getContext("2d").drawImage(bitmap, 0, 0);
    bitmap.close();
    drawn.push(performance.now());
    send({ kind: "drawn" });
  }

  function colourOf(label) {
    if (!colours.has(label)) colours.set(label, COLOURS[colours.size % COLOURS.length]);
    return colours.get(label);
  }

  function showWindow(window) {
    const now = performance.now();
    newestFrameAt = browser && mine ? began + 1000 * window.newest : now - 1000 * window.age;
    history = [...history.filter((each) => each.end > window.end - TIMELINE_SECONDS), { ...window, at: now }];
    el.dispatchEvent(new CustomEvent("vidlab-window", { bubbles: true, detail: { age: (now - newestFrameAt) / 1000 } }));
    part(".label").textContent = window.label ?? "nothing is happening";
    part(".label").style.background = window.label ? colourOf(window.label) : "#555";
    part(".top").classList.toggle("idle", !window.label);
    part(".top").replaceChildren(...window.top.map(([label, score]) => {
      const row = document.createElement("div");
      row.textContent = `${Math.round(100 * score)}%  ${label}`;
      row.style.backgroundSize = `${100 * score}% 100%`;
      return row;
    }));
    drawTimeline(window.end);
  }

  function drawTimeline(end) {
    const pen = timeline.getContext("2d"), x = (time) => timeline.width * (1 + (time - end) / TIMELINE_SECONDS);
    const runs = [];
    history.forEach((each, i) => {
      if (runs.at(-1)?.label === each.label) runs.at(-1).to = each.end;
      else runs.push({ label: each.label, from: history[i - 1]?.end ?? each.end - 0.25, to: each.end });
    });
    pen.clearRect(0, 0, timeline.width, timeline.height);
    pen.font = "24px sans-serif";
    for (const { label, from, to } of runs.filter((run) => run.label)) {
      pen.fillStyle = colourOf(label);
      pen.fillRect(x(from), 0, x(to) - x(from) - 1, timeline.height);
      pen.fillStyle = "white";
      if (pen.measureText(label).width < x(to) - x(from) - 12) pen.fillText(label, x(from) + 6, 36);
    }
  }

  function showRates() {
    const now = performance.now();
    drawn = drawn.filter((at) => at > now - 2000);
    const labels = history.filter((each) => each.at > now - 4000).length / 4;
    const age = newestFrameAt === null ? "filling the first window" : `label age ${((now - newestFrameAt) / 1000).toFixed(2)} s`;
    part(".rates").textContent = model.get("running") && !silent() ? `${Math.round(drawn.length / 2)} fps · ${labels.toFixed(1)} labels/s · ${age}` : "";
  }

  const listeners = {
    "msg:custom": (message, buffers) => {
      const recovered = silent();
      heard = performance.now();
      if (message.kind === "beat" && (mine || !browser)) send({ kind: "here" });
      if (message.kind === "taken") unanswered--;
      if (message.kind === "picture") showPicture(buffers[0]);
      if (message.kind === "window" && model.get("running") && !parting) showWindow(message);
      if (recovered) send({ kind: "hello" });
      if (recovered || message.kind === "beat") update();
    },
    "change:run change:running change:status change:listed": () => {
      heard = performance.now();
      update();
    },
  };
  Object.entries(listeners).forEach(([name, listener]) => model.on(name, listener));
  part(".start").onclick = start;
  part(".stop").onclick = () => stop();
  part(".labels").onchange = () => send({ kind: "labels", text: part(".labels").value });
  part(".labels").onkeyup = (event) => event.key === "Enter" && part(".labels").onchange(); // JupyterLab cancels Enter's own effect
  part(".labels").dataset.lmSuppressShortcuts = "true"; // or JupyterLab takes the typing for commands
  const timers = [setInterval(sendFrame, SEND_EVERY_MS), setInterval(showRates, 500), setInterval(tick, 1000)];

  if (model.get("autostart")) start();
  else if (model.get("running") && browser) stop("Stopped, because the page was reloaded."); // its camera went with it
  update();
  return () => {
    gone = true;
    timers.forEach(clearInterval);
    Object.entries(listeners).forEach(([name, listener]) => model.off(name, listener));
    stop();
    part(".status").textContent = CLOSED;
    part(".start").disabled = true;
    clearLabel();
  };
}

export default { render };
