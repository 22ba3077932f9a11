import { App } from 'aws-cdk-lib';
import { CiRunnersStack } from './stack';

new CiRunnersStack(new App(), 'CiRunners');
