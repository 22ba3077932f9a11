import js from '@eslint/js';
import stylistic from '@stylistic/eslint-plugin';
import { defineConfig } from 'eslint/config';
import typescript from 'typescript-eslint';

const forbid = (files, regex, message) => ({
  files,
  rules: { 'no-restricted-imports': ['error', { patterns: [{ regex, message }] }] },
});
const readonly = (...names) => Object.fromEntries(names.map((name) => [name, 'readonly']));
const LONG_MESSAGE = /(?:^|[\s([])(['`"/])(?![\s/*])(?:\\.|(?!\1).){50,}\1/;

export default defineConfig(
  { ignores: ['lib/', 'assets/', 'dist/', '**/cdk.out/', '.ci/tools/'] },
  js.configs.recommended,
  typescript.configs.recommended,
  stylistic.configs.customize({ semi: true, braceStyle: '1tbs', arrowParens: true, quoteProps: 'as-needed' }),
  {
    rules: {
      // Only a line with a long message on it may be longer: a text of 50 characters or more, in one piece.
      '@stylistic/max-len': ['error', { code: 120, ignorePattern: LONG_MESSAGE.source }],
      '@typescript-eslint/no-unused-vars': ['error', { argsIgnorePattern: '^_', ignoreRestSiblings: true }],
    },
  },
  {
    files: ['test/**'],
    rules: {
      '@typescript-eslint/no-explicit-any': 'off',
      '@typescript-eslint/no-require-imports': 'off',
      'no-restricted-syntax': ['error', {
        selector: 'ExpressionStatement > CallExpression[callee.object.name="fc"][callee.property.name="assert"]',
        message: 'Await it, or the test ends before the property is checked.',
      }],
    },
  },
  {
    files: ['**/*.js'],
    languageOptions: { sourceType: 'commonjs', globals: readonly('process', 'console', 'performance') },
    rules: { '@typescript-eslint/no-require-imports': 'off' },
  },
  {
    files: ['examples/**/*.mjs'],
    languageOptions: { globals: readonly('process', 'console', 'fetch', 'setInterval', 'clearInterval') },
  },
  forbid(['src/**'], '^(\\.\\./)+(lambda|cli|test)/', 'Constructs reach handlers only by asset path.'),
  forbid(['src/core/**'], '^(?!\\./)', 'The core imports nothing.'),
  forbid(
    ['lambda/**'],
    '^(\\.\\./)+(src/(?!core/)|cli/|test/)|^aws-cdk-lib',
    'Handlers share only src/core with the rest.',
  ),
  forbid(
    ['cli/**'],
    '^(\\.\\./)+(src/(?!core/)|test/)|^aws-cdk-lib',
    'The CLI shares only src/core and lambda with the rest.',
  ),
);
