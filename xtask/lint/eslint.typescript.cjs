const js = require("@eslint/js");
const typescript = require("typescript-eslint");

module.exports = [js.configs.recommended, ...typescript.configs.strict];
