import { run } from "../scenarios.js";
import { scenarios as jms } from "./jms.js";
import { scenarios as markup } from "./markup.js";
import { scenarios as operator } from "./operator.js";
import { scenarios as origins } from "./origins.js";
import { browser } from "./rig.js";

try {
  await run("playwright-core", { ...operator, ...jms, ...markup, ...origins });
} finally {
  await browser.close();
}
