"use strict";
const js = require("@eslint/js");
const globals = require("globals");

module.exports = [
    js.configs.recommended,
    {
        languageOptions: { globals: globals.node },
        rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error" },
    },
    { files: ["**/*.js"], languageOptions: { sourceType: "commonjs" } },
    {
        files: ["daemon/web/console/*.js"],
        languageOptions: { sourceType: "module", globals: globals.browser },
    },
];
