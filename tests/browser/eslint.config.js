// Run from the top of the project: `make lint-web`.
import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  { rules: { curly: "error", eqeqeq: "error", "no-var": "error", "prefer-const": "error" } },
  {
    files: ["examples/web/page/*.js"],
    languageOptions: { sourceType: "script", globals: { ...globals.browser, mqtt: "readonly" } },
    rules: {
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({
          property,
          message: "What comes from the room must stay text.",
        })),
      ],
    },
  },
  {
    files: ["examples/web/*.mjs", "tests/browser/*.js"],
    languageOptions: { globals: globals.nodeBuiltin },
  },
];
