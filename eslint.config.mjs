import js from '@eslint/js';
import stylistic from '@stylistic/eslint-plugin';
import typescript from 'typescript-eslint';

const forbid = (files, regex, message) => ({ files, rules: { 'no-restricted-imports': ['error', { patterns: [{ regex, message }] }] } });

export default typescript.config(
  { ignores: ['lib/', 'assets/', 'dist/', '**/cdk.out/', '.ci/tools/'] },
  js.configs.recommended,
  typescript.configs.recommended,
  stylistic.configs.customize({ semi: true, braceStyle: '1tbs', arrowParens: true, quoteProps: 'as-needed' }),
  {
    rules: {
      '@stylistic/max-len': ['error', { code: 120, ignoreStrings: true, ignoreTemplateLiterals: true, ignoreRegExpLiterals: true }],
      '@typescript-eslint/no-unused-vars': ['error', { argsIgnorePattern: '^_', ignoreRestSiblings: true }],
    },
  },
  { files: ['test/**'], rules: { '@typescript-eslint/no-explicit-any': 'off', '@typescript-eslint/no-require-imports': 'off' } },
  {
    files: ['**/*.js'],
    languageOptions: { sourceType: 'commonjs', globals: { process: 'readonly', console: 'readonly', performance: 'readonly' } },
    rules: { '@typescript-eslint/no-require-imports': 'off' },
  },
  forbid(['src/**'], '^(\\.\\./)+(lambda|cli|test)/', 'Constructs reach handlers only by asset path.'),
  forbid(['src/core/**'], '^(?!\\./)', 'The core imports nothing.'),
  forbid(['lambda/**'], '^(\\.\\./)+(src/(?!core/)|cli/|test/)|^aws-cdk-lib', 'Handlers share only src/core with the rest.'),
  forbid(['cli/**'], '^(\\.\\./)+(src/(?!core/)|test/)|^aws-cdk-lib', 'The CLI shares only src/core and lambda with the rest.'),
);
