import { App } from 'aws-cdk-lib';
import { BasicStack } from './stack';

new BasicStack(new App(), 'Basic');
