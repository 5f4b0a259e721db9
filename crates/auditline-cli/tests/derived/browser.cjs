// Tests the report that `report_works_in_chromium` writes, in headless Chromium.
/* global document, getComputedStyle, NodeFilter */
const assert = require("node:assert/strict");
const { execFileSync } = require("node:child_process");
const { pathToFileURL } = require("node:url");
const puppeteer = require("puppeteer-core");

const MARKUP = "</title></script></style></svg><img src=x onerror=alert(1)>\"'&amp;";
const BLOCKED = "20260830T030000000000Z_00000000000a0003";
const MARKED = "20260830T090000000000Z_00000000000a0009";
const FLAGS = "gpu quic background-networking component-update sync".split(" ").map((name) => `--disable-${name}`);

async function testPage(browser, url) {
  const page = await browser.newPage();
  const requests = [];
  const errors = [];
  page.on("request", (request) => requests.push(request.url()));
  page.on("console", (message) => errors.push(message.text()));
  page.on("pageerror", (error) => errors.push(error.message));
  page.on("dialog", (dialog) => errors.push(dialog.message()) && dialog.dismiss());
  await page.goto(url);
  const visibleText = (selector) => page.$eval(selector, (element) => element.innerText);
  const listVisibleRuns = () => page.$$eval("details", (runs) => runs.filter((run) => run.checkVisibility()).map((run) => run.id));

  // Markup is rendered as text in every section.
  assert.equal(await page.$$eval("img, script, style", (elements) => elements.length), 2);
  assert.ok((await page.title()).includes(MARKUP));
  await page.click(`[id="${MARKED}"] summary`);
  const sections = "activity subjects refusals failures definitions sessions latency".split(" ").map((id) => `#${id}`);
  for (const part of ["h1", ...sections, "details[open] summary", "details[open] dl", "details[open] table"]) {
    assert.ok((await visibleText(part)).includes(MARKUP), part);
  }
  assert.ok((await visibleText("#findings")).includes("<img src=x onerror=alert(2)>"));
  const kinds = await page.$$eval("details[open] td:nth-child(2)", (cells) => cells.map((cell) => cell.innerText));
  assert.deepEqual([...new Set(kinds)].sort(), ["checkpoint", "security", "snapshot", "span", "tool"]);
  assert.ok(await page.evaluate(() => document.body.scrollWidth <= document.documentElement.clientWidth));

  // The search includes collapsed runs, and following a link resets it.
  assert.equal((await listVisibleRuns()).length, 9);
  await page.type("#query", "very VALUEERROR");
  assert.deepEqual(await listVisibleRuns(), ["20260830T020000000000Z_00000000000a0002"]);
  await page.click(`#refusals a[href="#${BLOCKED}"]`);
  assert.ok((await visibleText(`[id="${BLOCKED}"]`)).includes("audit/security.jsonl:1"));
  await page.select("#outcome", "blocked");
  assert.deepEqual(await listVisibleRuns(), [BLOCKED, MARKED]);

  // The print layout hides the search box and states the active filter.
  await page.emulateMediaType("print");
  assert.equal(await page.$eval("#query", (box) => box.checkVisibility()), false);
  assert.equal(await visibleText("#matches"), "2 of 9 listed runs match “blocked”.");

  // Chromium repeats a header group on each printed page if it may not be split.
  const headerStyles = await page.$$eval("table, .list", (tables) =>
    tables.map((table) => getComputedStyle(table.firstElementChild)).map((style) => `${style.display} ${style.breakInside}`),
  );
  assert.deepEqual([...new Set(headerStyles)], ["table-header-group avoid"]);

  assert.deepEqual(requests, [url]);
  assert.deepEqual(errors, []);
}

/** Runs in the page. Returns each text or bar outside the viewport, and each element that clips or scrolls. */
function listClippedContent() {
  document.querySelectorAll("details").forEach((run) => (run.open = true));
  const isOutside = ({ left, right }) => left < 0 || right > document.documentElement.clientWidth;
  const clipped = [...document.querySelectorAll("body *")]
    .filter((element) => isOutside(element.getBoundingClientRect()) || (element.matches(":not(input, select)") && getComputedStyle(element).overflowX !== "visible"))
    .map((element) => element.outerHTML.slice(0, 100));
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  const range = document.createRange();
  while (walker.nextNode()) {
    range.selectNode(walker.currentNode);
    if (isOutside(range.getBoundingClientRect())) clipped.push(walker.currentNode.data);
  }
  return clipped;
}

/** Runs in the page. Returns the lowest WCAG contrast ratio of any text, and the luminance of the page. */
function measureContrast() {
  const toLinear = (value) => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4);
  const getLuminance = (color) => {
    const [red, green, blue] = color.match(/\d+/g).map((channel) => toLinear(channel / 255));
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
  };
  const getBackground = (element) => {
    const color = getComputedStyle(element).backgroundColor;
    return color === "rgba(0, 0, 0, 0)" ? getBackground(element.parentElement) : getLuminance(color);
  };
  const ratios = [...document.querySelectorAll("body *")].map((element) => {
    const ratio = (getLuminance(getComputedStyle(element).color) + 0.05) / (getBackground(element) + 0.05);
    return Math.max(ratio, 1 / ratio);
  });
  return { minRatio: Math.min(...ratios), pageLuminance: getBackground(document.body) };
}

async function testLayout(browser, url) {
  const page = await browser.newPage();
  await page.goto(url);
  for (const width of [390, 1025, 1280]) {
    await page.setViewport({ width, height: 900 });
    assert.deepEqual(await page.evaluate(listClippedContent), [], `width ${width}`);
  }
  for (const scheme of ["light", "dark"]) {
    await page.emulateMediaFeatures([{ name: "prefers-color-scheme", value: scheme }]);
    const { minRatio, pageLuminance } = await page.evaluate(measureContrast);
    assert.ok(minRatio >= 4.5, `${scheme}: contrast ratio ${minRatio}`);
    assert.equal(pageLuminance < 0.5, scheme === "dark");
  }
}

async function testWithoutScript(browser, url) {
  const page = await browser.newPage();
  await page.setJavaScriptEnabled(false);
  await page.goto(url);
  assert.equal(await page.$eval("#query", (box) => box.checkVisibility()), false);
  assert.ok(await page.$$eval("section, svg, summary", (elements) => elements.every((it) => it.checkVisibility())));
  await page.click(`[id="${BLOCKED}"] summary`);
  assert.ok((await page.$eval(`[id="${BLOCKED}"]`, (run) => run.innerText)).includes("audit/security.jsonl:1"));
}

async function main() {
  const browser = await puppeteer.launch({
    executablePath: execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim(),
    args: [...FLAGS, "--no-first-run", ...(process.getuid() === 0 ? ["--no-sandbox"] : [])],
    defaultViewport: { width: 1200, height: 900 },
    pipe: true,
    timeout: 0,
  });
  try {
    for (const test of [testPage, testLayout, testWithoutScript]) {
      await test(browser, pathToFileURL(process.argv[2]).href);
    }
  } finally {
    await browser.close();
  }
  console.log("the page works");
}

main();
