import { App } from 'aws-cdk-lib';
import { LeaderLastStack } from './stack';

new LeaderLastStack(new App(), 'LeaderLast');
