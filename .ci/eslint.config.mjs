import js from "@eslint/js";

// The page's scripts share one scope, which the type checker sees whole. So it is the one to find undefined names.
export default [js.configs.recommended, { files: ["**/*.js"], languageOptions: { sourceType: "script" }, rules: { "no-undef": "off" } }];
